//! The owner's socket.

use std::sync::Arc;

use axum::extract::{FromRef, State};
use axum::middleware::from_fn;
use axum::response::NoContent;
use axum::{Json, Router};
use gatepost_proto::{
    AddLabel, AddProfile, Added, Checkup, Endpoint, Hello, KeyFile, LabelSettings, LeftOutTools,
    LoggedOut, Match, Name, OpenEndpoint, OpenPage, Page, PairPhone, PairedPhone, PastedRedirect,
    Pending, PhoneStatus, ProfileStatus, Projects, SecretCommand, SecretNames, SecretValue,
    Settings, Sharing, Stopped, UseKeyFile,
};

use super::replies::{Accepted, Created, EventStream, Large, bytes_of};
use super::routes::routes;
use super::shared::{Daemon, done};
use super::wire::{Answer, Document, Segment};
use super::{Listeners, confinement, policy, shared, upkeep};
use crate::service::{self, Audience, Services, StoredSecret};

const CAPABILITIES: [&str; 29] = [
    "status",
    "labels",
    "approvals",
    "consents",
    "rules",
    "profiles",
    "audit",
    "secrets",
    "store",
    "endpoint",
    "pages",
    "matches",
    "checkup",
    "events",
    "sharing",
    "left_out",
    "missed",
    "stop",
    "conditions",
    "conversations",
    "host_context",
    "phone",
    "confinement",
    "upkeep",
    "activity",
    "reach",
    "secret_commands",
    "replace",
    "settings",
];

#[derive(Clone, derive_more::Deref)]
pub struct Owner(pub Arc<Listeners>);

impl FromRef<Owner> for Arc<Services> {
    fn from_ref(owner: &Owner) -> Self {
        owner.0.services.clone()
    }
}

routes! {
    Owner;
    /// The daemon's version, and what this socket offers.
    get "/v1/hello" => hello,
    /// The whole daemon at a glance. It starts nothing.
    get "/v1/status" => policy::status,
    /// The tools that no agent is shown, because their definitions are malformed.
    get "/v1/left-out" => left_out,
    /// A snapshot, then changes. A slow reader gets a new snapshot.
    get "/v1/events" => events,
    /// All that waits for a person.
    get "/v1/pending" => pending,
    /// A waiting call laid out for reading, escaped and complete.
    get "/v1/approvals/{id}/layout" => policy::layout,
    /// The narrowest useful rule for a waiting call, and why the nearest rule did not decide it.
    get "/v1/approvals/{id}/offer" => policy::offer,
    /// Whether its caller still waits, and how many other calls each kind of yes would let run.
    get "/v1/approvals/{id}/reach" => upkeep::reach,
    /// Lets a waiting call run. The first answer from anywhere wins.
    post "/v1/approvals/{id}/approve" => policy::approve,
    /// Refuses a waiting call.
    post "/v1/approvals/{id}/deny" => policy::deny,
    /// Starts a sign-in, or joins the label's pending one. It returns at once.
    post "/v1/consents" => upkeep::start_consent,
    /// A consent that is still pending.
    get "/v1/consents/{id}" => shared::consent,
    /// Cancels a consent.
    delete "/v1/consents/{id}" => shared::cancel_consent,
    /// Waits until a consent has ended. Any client may do this, not only the one that started it.
    post "/v1/consents/{id}/complete" => shared::complete_consent,
    /// Hands a consent the address that a browser on another machine ended on.
    post "/v1/consents/{id}/redirect" => paste_redirect,
    /// Gets a token by a grant that needs no person, without handing it out.
    post "/v1/slots/{label}/grant" => upkeep::run_grant,
    /// Revokes a sign-in at its provider, and forgets it.
    delete "/v1/slots/{label}" => policy::logout,
    /// Adds a server or an API. A server stays in the config even if it is skipped.
    post "/v1/labels" => add,
    /// Replaces all of a label's settings. Its blocks stay, and its allows unless it now runs something else.
    put "/v1/labels/{label}" => replace,
    /// Removes a server or an API, with its sign-in and rules.
    delete "/v1/labels/{label}" => remove,
    /// What a server has lately written beside the protocol.
    get "/v1/labels/{label}/logs" => upkeep::logs,
    /// Keeps a server or an API from all use. Its rules and sign-in stay.
    put "/v1/labels/{label}/disabled" => upkeep::disable,
    /// Lets it be used again.
    delete "/v1/labels/{label}/disabled" => upkeep::enable,
    /// Stops a server and starts it afresh. The status says how that went.
    post "/v1/labels/{label}/restart" => upkeep::restart,
    /// Has a server list its tools now, and starts it if need be.
    post "/v1/labels/{label}/check" => upkeep::check_server,
    /// Sets the directories under which a server is offered.
    put "/v1/labels/{label}/projects" => set_projects,
    /// Sets who shares one process of a server, and whose roots it is given.
    put "/v1/labels/{label}/sharing" => set_sharing,
    /// Puts a server in a sandbox, or changes its grants. Its processes are stopped.
    put "/v1/labels/{label}/sandbox" => confinement::set_sandbox,
    /// Lets a server run with all of its owner's rights again.
    delete "/v1/labels/{label}/sandbox" => confinement::remove_sandbox,
    /// Installs a server's package and starts it once, without putting it to use. Hanging up ends that.
    post "/v1/labels/{label}/installs" => confinement::install,
    /// Removes the installs that are neither in use nor the previous one.
    delete "/v1/labels/{label}/installs" => confinement::remove_unused_installs,
    /// Removes a new install that is not wanted, and leaves those that other callers have made.
    delete "/v1/labels/{label}/installs/{id}" => confinement::discard_install,
    /// Has a server start from an install, and keeps the one in use as the previous one. What the
    /// server wrote beside its program follows it, and calls that are running finish on the old process.
    put "/v1/labels/{label}/pin" => confinement::pin,
    /// Has a server start by its command again, in the same way, and removes its installs.
    delete "/v1/labels/{label}/pin" => confinement::unpin,
    /// Each program's pin and sandbox.
    get "/v1/confinements" => confinement::confinements,
    /// A server's tools with their classes, and what its hints suggest.
    get "/v1/labels/{label}/classes" => policy::review,
    /// Gives classes to tools as they were reviewed.
    post "/v1/labels/{label}/classes" => policy::classify,
    /// Finds the server that these settings describe, with their values in clear.
    post "/v1/matches" => find_match,
    /// The rules and session answers in force.
    get "/v1/rules" => policy::rules,
    /// Makes a rule. It attaches the server first if its tools are not yet known.
    post "/v1/rules" => policy::make_rule,
    /// Ends a rule or a session answer.
    delete "/v1/rules/{id}" => policy::revoke_rule,
    /// The rules that would go on covering some of its calls if this one were revoked.
    get "/v1/rules/{id}/cover" => upkeep::cover,
    /// How often each rule was used, and whether its tools have changed.
    get "/v1/rule-uses" => upkeep::rule_uses,
    /// The connected agents.
    get "/v1/sessions" => upkeep::sessions,
    /// Ends a session, with its waiting calls, its session answers and the servers that are its alone.
    delete "/v1/sessions/{id}" => upkeep::end_session,
    /// Says whether a call would run, ask or be refused. It runs nothing.
    post "/v1/explanations" => policy::explain,
    /// Every profile as it is in force.
    get "/v1/profiles" => policy::profiles,
    /// Adds a profile, and opens its socket.
    post "/v1/profiles" => add_profile,
    /// Changes the settings that are given, and no others.
    patch "/v1/profiles/{name}" => policy::change_profile,
    /// Removes a profile, and ends its sessions.
    delete "/v1/profiles/{name}" => remove_profile,
    /// The latest entries of the audit log that match.
    get "/v1/audit" => policy::audit,
    /// The same, and then each entry as it is finished.
    get "/v1/audit/follow" => policy::follow_audit,
    /// Counts all entries of the audit log that match, and gives a page of them.
    get "/v1/activity" => upkeep::activity,
    /// The names of the stored secrets. No route gives a value back.
    get "/v1/secrets" => secrets,
    /// Stores a value for settings to name as `${secret:NAME}`.
    put "/v1/secrets/{name}" => set_secret,
    /// Has `${secret:NAME}` stand for what a program prints, each time that it is needed.
    put "/v1/secrets/{name}/command" => set_secret_command,
    /// Forgets a stored value.
    delete "/v1/secrets/{name}" => remove_secret,
    /// Keeps the store's key in a file instead of the keyring.
    put "/v1/store/key-file" => use_key_file,
    /// Forgets every sign-in and secret.
    post "/v1/store/reset" => reset_store,
    /// Turns the loopback MCP endpoint on, and gives a profile's way to it.
    post "/v1/endpoint" => open_endpoint,
    /// Turns the loopback MCP endpoint off.
    delete "/v1/endpoint" => close_endpoint,
    /// A link to the owner's page that works once. The routes on its port are for its own script,
    /// and may change.
    post "/v1/pages" => open_page,
    /// Closes the page's ports, and so every tab's access.
    delete "/v1/pages" => close_pages,
    /// The phone's server, and its latest failure. No route gives the topics back but the one that pairs.
    get "/v1/phone" => phone,
    /// Pairs with an ntfy server, which is then sent the questions that nobody answers.
    put "/v1/phone" => pair_phone,
    /// Forgets the phone's topics, and ends every code that it was sent.
    delete "/v1/phone" => unpair_phone,
    /// Pushes a message that asks nothing.
    post "/v1/phone/test" => test_phone,
    /// Tries the store's key, and looks for each label's program or provider.
    post "/v1/checkup" => checkup,
    /// The labels and profiles as `config.toml` has them now. No reference to a secret is filled in.
    get "/v1/settings" => settings,
    /// Applies `config.toml`. After an error the last good config stays.
    post "/v1/reload" => reload,
    /// Stops the daemon.
    post "/v1/shutdown" => shut_down,
    /// Stops the daemon, and answers once its servers have ended and its tokens are stored.
    post "/v1/stop" => stop,
}

pub fn router(listeners: Arc<Listeners>) -> Router {
    routes()
        .layer(from_fn(policy::in_owners_account))
        .layer(from_fn(policy::finish_changes))
        .with_state(Owner(listeners))
}

async fn hello() -> Json<Hello> {
    shared::hello(None, CAPABILITIES.into_iter())
}

async fn left_out(services: Daemon) -> Json<LeftOutTools> {
    Json(services.servers.left_out().into())
}

async fn events(services: Daemon) -> EventStream {
    shared::events(&services, Audience::Owner, None)
}

async fn add(services: Daemon, body: Document<AddLabel>) -> Answer<Created<Added>> {
    Ok(Created(services.labels.add(body.0).await?))
}

async fn replace(
    services: Daemon,
    label: Segment<Name>,
    body: Document<LabelSettings>,
) -> Answer<NoContent> {
    done(services.labels.replace(label.0, body.0).await)
}

async fn remove(services: Daemon, label: Segment<Name>) -> Answer<Json<LoggedOut>> {
    Ok(Json(services.labels.remove(&label).await?))
}

async fn set_projects(
    services: Daemon,
    label: Segment<Name>,
    body: Document<Projects>,
) -> Answer<NoContent> {
    done(services.labels.set_projects(label.0, body.0.projects).await)
}

async fn set_sharing(
    services: Daemon,
    label: Segment<Name>,
    body: Document<Sharing>,
) -> Answer<NoContent> {
    done(services.labels.set_sharing(label.0, body.0).await)
}

async fn find_match(services: Daemon, body: Document<LabelSettings>) -> Answer<Json<Match>> {
    Ok(Json(service::find_match(&services.config.get(), &services.secrets, body.0).await?))
}

async fn checkup(services: Daemon) -> Json<Checkup> {
    Json(services.checkups.clone().run().await)
}

async fn paste_redirect(
    services: Daemon,
    id: Segment<String>,
    body: Document<PastedRedirect>,
) -> Answer<NoContent> {
    done(services.slots.paste(&id, body.0.url).await)
}

async fn pending(services: Daemon) -> Large<Pending> {
    let pending = services.feed.pending();
    Large::of(bytes_of(&pending.approvals), pending).await
}

async fn secrets(services: Daemon) -> Answer<Json<SecretNames>> {
    Ok(Json(SecretNames { secrets: services.store.secret_names().await? }))
}

async fn set_secret(
    services: Daemon,
    name: Segment<Name>,
    body: Document<SecretValue>,
) -> Answer<NoContent> {
    done(services.secret_editor.set(&name, Some(&StoredSecret::Value(body.0.value))).await)
}

async fn set_secret_command(
    services: Daemon,
    name: Segment<Name>,
    body: Document<SecretCommand>,
) -> Answer<NoContent> {
    done(services.secret_editor.set(&name, Some(&StoredSecret::Command(body.0))).await)
}

async fn remove_secret(services: Daemon, name: Segment<Name>) -> Answer<NoContent> {
    done(services.secret_editor.set(&name, None).await)
}

async fn use_key_file(services: Daemon, body: Document<UseKeyFile>) -> Answer<Json<KeyFile>> {
    Ok(Json(KeyFile { path: services.editor.use_key_file(body.0.path).await? }))
}

async fn reset_store(services: Daemon) -> Answer<NoContent> {
    done(services.secret_editor.reset_store().await)
}

async fn open_endpoint(
    listeners: State<Owner>,
    body: Document<OpenEndpoint>,
) -> Answer<Json<Endpoint>> {
    Ok(Json(listeners.open_endpoint(body.0).await?))
}

async fn close_endpoint(listeners: State<Owner>) -> Answer<NoContent> {
    listeners.services.editor.set_top_level("endpoint_port", None).await?;
    done(listeners.follow_config().await)
}

async fn open_page(listeners: State<Owner>, body: Document<OpenPage>) -> Answer<Created<Page>> {
    Ok(Created(listeners.open_page(body.0).await?))
}

async fn close_pages(listeners: State<Owner>) -> NoContent {
    listeners.close_pages().await;
    NoContent
}

async fn phone(services: Daemon) -> Json<PhoneStatus> {
    Json(services.phone.status().await)
}

async fn pair_phone(services: Daemon, body: Document<PairPhone>) -> Answer<Json<PairedPhone>> {
    Ok(Json(services.phone.pair(body.0).await?))
}

async fn unpair_phone(services: Daemon) -> Answer<NoContent> {
    done(services.phone.unpair().await)
}

async fn test_phone(services: Daemon) -> Answer<NoContent> {
    done(services.phone.test().await)
}

async fn settings(services: Daemon) -> Answer<Json<Settings>> {
    Ok(Json(services.config.written_settings().await?))
}

async fn reload(listeners: State<Owner>) -> Answer<NoContent> {
    done(listeners.reload().await)
}

async fn shut_down(services: Daemon) -> Accepted {
    services.stop.cancel();
    Accepted
}

async fn stop(services: Daemon) -> Json<Stopped> {
    services.stop.cancel();
    Json(services.slots.lost_at_shutdown().await.into())
}

async fn add_profile(
    listeners: State<Owner>,
    body: Document<AddProfile>,
) -> Answer<Created<ProfileStatus>> {
    let name = body.0.name.clone();
    listeners.services.profiles.add(body.0).await?;
    listeners.open_profiles().await?;
    Ok(Created(listeners.services.profiles.get(&name)?))
}

async fn remove_profile(listeners: State<Owner>, name: Segment<Name>) -> Answer<NoContent> {
    let removed = listeners.services.profiles.remove(&name).await;
    done(listeners.open_profiles().await.and(removed))
}
