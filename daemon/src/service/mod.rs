//! The daemon's work: the domain's decisions, carried out through the adapters.
//!
//! From the bottom up: `state`, `credentials`, `gate`, `descriptions`, `network`, `servers`, `sessions`, `admin`, `calls`,
//! `feed`, `answers`, `settings`, `labels`, `rules` and `runs`, `reports`. A part uses only those below it,
//! and none uses [`Services`].

mod admin;
mod answers;
mod calls;
mod credentials;
mod descriptions;
mod feed;
mod gate;
mod labels;
mod network;
mod reports;
mod rules;
mod runs;
mod servers;
mod sessions;
mod settings;
mod state;
#[cfg(test)]
mod testing;

use std::{path::PathBuf, sync::Arc};

pub use admin::Freshness;
use admin::{AdminClient, AdminPolicy, PolicyFollower, keep_reporting};
pub use answers::desktop::keep_notifying;
use answers::phone::Phone;
use calls::{ApiTools, Calls, Fetches, Hosts, Lists, Names, SignIns, Tasks, Tokens};
pub use calls::{Fetch, Fetched, ProfileRelays, Program, SessionRelay};
pub use credentials::{Ask, StoredSecret, Upload, random_secret};
use credentials::{Authorizer, EndpointSecrets, SecretCommands, Secrets, Sender, Slots};
use descriptions::Descriptions;
pub use descriptions::{READER_OPTION, read_description};
pub use feed::Audience;
use feed::Feed;
use gate::Gate;
use gatepost_proto::Places;
pub use labels::find_match;
use labels::{Installs, Labels, Sandboxes, ServerControl};
pub use network::Network;
use reports::{Activities, Checkups, Overview, RuleReports, SessionReports};
use rules::RuleEditor;
use runs::Runs;
pub use runs::{OpenRun, ProxyPort, open_runs};
pub use servers::Factories;
use servers::{ServerDeps, Servers};
use sessions::Sessions;
pub use sessions::{Hold, TRIAL_ACCOUNT};
use settings::{ConfigEditor, Profiles, SecretEditor};
pub use state::Configuration;
use state::{Audit, Events, Health, Rules};
use tokio_util::sync::CancellationToken;

use crate::{net::Net, platform::process::Spawner, store::Store};

/// The parts of the daemon, wired together. It starts and stops them, and does nothing itself.
pub struct Services {
    pub places: Places,
    /// Cancelled when the daemon is to stop.
    pub stop: CancellationToken,
    pub config: Arc<Configuration>,
    pub store: Arc<Store>,
    pub audit: Arc<Audit>,
    pub rules: Arc<Rules>,
    pub health: Arc<Health>,
    pub secrets: Secrets,
    pub endpoint_secrets: Arc<EndpointSecrets>,
    pub slots: Arc<Slots>,
    pub gate: Arc<Gate>,
    pub descriptions: Arc<Descriptions>,
    pub servers: Arc<Servers>,
    pub sessions: Arc<Sessions>,
    pub follower: Arc<PolicyFollower>,
    pub admin: Arc<AdminPolicy>,
    pub sign_ins: Arc<SignIns>,
    pub calls: Arc<Calls>,
    pub lists: Arc<Lists>,
    pub fetches: Arc<Fetches>,
    pub hosts: Arc<Hosts>,
    pub tokens: Arc<Tokens>,
    pub feed: Arc<Feed>,
    pub phone: Arc<Phone>,
    pub editor: Arc<ConfigEditor>,
    pub labels: Arc<Labels>,
    pub installs: Arc<Installs>,
    pub sandboxes: Arc<Sandboxes>,
    pub runs: Arc<Runs>,
    pub profiles: Arc<Profiles>,
    pub rule_editor: Arc<RuleEditor>,
    pub secret_editor: Arc<SecretEditor>,
    pub checkups: Arc<Checkups>,
    pub overview: Arc<Overview>,
    pub activities: Arc<Activities>,
    pub rule_reports: Arc<RuleReports>,
    pub session_reports: Arc<SessionReports>,
    pub server_control: Arc<ServerControl>,
}

/// Makes a part from handles of the parts that it names. What follows `;` is its own state.
macro_rules! wire {
    ($part:ident: $($handle:ident)+ $(; $($own:ident)+)?) => {
        Arc::new($part { $($handle: $handle.clone(),)+ $($($own: Default::default(),)+)? })
    };
}

impl Services {
    pub fn new(
        places: Places,
        config: Configuration,
        spawner: Spawner,
        factories: Factories,
        policy_files: Vec<PathBuf>,
    ) -> Arc<Self> {
        let (config, events, stop) = (Arc::new(config), Events::new(), CancellationToken::new());
        let store = Arc::new(Store::new(places.store_file(), config.key_source()));
        let audit = Arc::new(Audit::new(config.clone(), store.clone()));
        let rules = Arc::new(Rules::new(store.clone(), &places));
        let health = wire!(Health: store events; state);

        let commands = wire!(SecretCommands: config; running);
        let net = Arc::new(Net::new());
        let secrets = Secrets::new(store.clone(), commands.clone(), audit.clone());
        let endpoint_secrets = wire!(EndpointSecrets: config store audit; digests);
        let authorizer = wire!(Authorizer: config net store secrets);
        let slots = Arc::new(Slots::new(
            config.clone(),
            authorizer,
            audit.clone(),
            health.clone(),
            events.clone(),
        ));
        let sender = wire!(Sender: net slots secrets health; states);

        let gate = Arc::new(Gate::new(
            config.clone(),
            rules.clone(),
            audit.clone(),
            secrets.clone(),
            events.clone(),
        ));
        let reader = descriptions::Reader::for_daemon(spawner.daemon.is_some());
        let descriptions = wire!(Descriptions: places sender reader; labels);
        let (spawner, factories) = (Arc::new(spawner), Arc::new(factories));
        let deps = wire!(ServerDeps: places config rules health gate store secrets sender spawner factories events);
        let servers = Arc::new(Servers::new(config.clone(), deps.clone()));
        // These parts hold the slots, so strong handles would keep all of them alive for ever.
        let weak_sender = Arc::downgrade(&sender);
        let weak_servers = Arc::downgrade(&servers);
        let weak_descriptions = Arc::downgrade(&descriptions);
        slots.on_account_change(move |label| {
            weak_sender.upgrade().inspect(|sender| _ = sender.forget_cookies(label));
            weak_servers.upgrade().inspect(|servers| servers.account_changed(label));
            weak_descriptions.upgrade().inspect(|descriptions| descriptions.forget(label));
        });
        let sessions = Arc::new(Sessions::new(config.clone(), gate.clone(), servers.clone()));
        let follower = wire!(PolicyFollower: config gate servers sessions events);
        let client = wire!(AdminClient: config store sender net; stalled);
        let admin =
            Arc::new(AdminPolicy::new(client, follower.clone(), audit.clone(), policy_files));

        let sign_ins = wire!(SignIns: config rules gate slots);
        let names = wire!(Names: places config servers; state);
        let tasks = wire!(Tasks: gate; all);
        let fetches = wire!(Fetches: gate rules sender descriptions admin sign_ins);
        let api_tools = wire!(ApiTools: gate servers fetches descriptions);
        let feed = wire!(Feed: config gate servers slots events stop);
        let phone = wire!(Phone: config store audit net admin feed; state);
        let editor =
            wire!(ConfigEditor: config store audit net slots sessions admin follower events);
        let installs = wire!(Installs: config editor admin servers deps; turns);
        let sandboxes = wire!(Sandboxes: config editor admin servers deps installs);
        let profiles = wire!(Profiles: places config editor rules endpoint_secrets);
        let activities = wire!(Activities: config store audit);
        let rule_editor =
            wire!(RuleEditor: descriptions config rules audit gate servers sessions admin follower);
        let rule_reports = wire!(RuleReports: config rules servers activities rule_editor);
        Arc::new(Self {
            session_reports: wire!(SessionReports: config store audit rule_editor),
            server_control: wire!(ServerControl: audit health admin servers),
            calls: wire!(Calls: gate servers admin sign_ins tasks api_tools; parked),
            lists: wire!(Lists: rules gate servers admin names; digests),
            fetches,
            runs: wire!(Runs: places stop audit rules gate sessions admin deps; open beginning),
            hosts: wire!(Hosts: config gate audit admin),
            tokens: wire!(Tokens: rules audit gate slots sender admin sign_ins),
            labels: wire!(Labels: config editor health admin servers slots sender descriptions store rules installs; editing),

            secret_editor: wire!(SecretEditor: config store audit admin commands servers slots endpoint_secrets phone),
            checkups: wire!(Checkups: config store audit net secrets slots servers admin phone sandboxes rule_reports),
            overview: wire!(Overview: places config audit slots servers sessions admin profiles phone),
            places,
            stop,
            config,
            store,
            audit,
            rules,
            secrets,
            endpoint_secrets,
            slots,
            gate,
            descriptions,
            servers,
            sessions,
            follower,
            admin,
            sign_ins,
            feed,
            phone,
            editor,
            profiles,
            installs,
            sandboxes,
            health,
            activities,
            rule_editor,
            rule_reports,
        })
    }

    /// The work that goes on beside the requests. It never ends, and never wakes without cause.
    pub async fn run_background_work(self: Arc<Self>) {
        let follow_expiries = async {
            loop {
                self.rules.next_expiry().await;
                self.follower.rules_changed();
            }
        };
        tokio::join!(
            self.rules.load_if_stored(),
            self.slots.resume_refreshes(),
            self.editor.remember_key_file(),
            self.installs.remove_leftovers(),
            self.audit.keep_writing(),
            self.health.keep_writing(),
            self.lists.names.keep_recording(),
            self.servers.keep_following_sign_ins(),
            follow_expiries,
            keep_reporting(&self.admin, &self.servers),
        );
    }

    /// Approvals go first, so that nothing new runs. Slots go last: closing a server's session
    /// may need a token, and a refresh in flight must reach the store.
    pub async fn shut_down(&self) {
        self.gate.withdraw_all();
        self.sessions.end_where(|_| true);
        self.servers.shut_down().await;
        self.slots.shut_down().await;
        self.health.flush().await;
    }
}
