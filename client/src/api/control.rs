use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use gatepost_proto::{
    Activity, ActivityFilter, AddLabel, AddProfile, Added, ApiTools, Approve, AuditEntries,
    AuditEntry, AuditFilter, BlockTool, Checkup, Classes, Deny, Endpoint, Error, ErrorCode,
    Explain, Explanation, Exposure, Hello, InstallStep, Installed, KeyFile, KnownTools,
    LabelSettings, Layout, LoggedOut, Logs, Match, Name, NarrowRule, NewInstall, NewRule, NewRun,
    Offer, OpenEndpoint, OpenPage, OpenSessions, Page, PairPhone, PairedPhone, PastedRedirect,
    Pending, PhoneStatus, Preview, ProfileSettings, ProfileStatus, Profiles, Projects, Reach,
    Report, ReportEntries, ReportFilter, Result, Review, Rule, Rules, Run, RunApis, RunCertificate,
    RunPlace, RunReport, RunsInProgress, Sandbox, Secret, SecretCommand, SecretNames, SecretValue,
    ServerStatus, Settings, Sharing, SlotStatus, Status, Stopped, UseInstall, UseKeyFile, header,
};
use http::Method;

use super::{
    Consents, Events,
    dial::{Dialer, is_inside_run},
    exchange::escaped,
};
use crate::account;

/// A client of the owner's socket.
#[derive(Debug, Clone)]
pub struct Control(Dialer);

impl Control {
    /// The user's daemon, started on demand unless `GATEPOST_SOCKET` is set. It tries servers in the
    /// account that this process's variables choose.
    pub fn from_env() -> Result<Self> {
        if is_inside_run() {
            let message = "only the user may do that, and this is inside gatepost run";
            let hint = "ask the user, who can do it in a terminal of their own";
            return Err(Error::new(ErrorCode::Forbidden, message, hint));
        }
        let mut dialer = Dialer::on_demand(None)?;
        dialer.headers.insert(header::ACCOUNT, account::as_header()?);
        Ok(Self(dialer))
    }

    /// A client of this very socket, which never starts a daemon.
    pub fn at(socket: impl Into<PathBuf>) -> Self {
        Self(Dialer::at(socket.into()))
    }

    /// A client of the same daemon, which leaves it stopped if it is.
    #[must_use]
    pub fn without_starting(&self) -> Self {
        Self::at(&self.0.socket)
    }

    /// The daemon's version, and what the socket offers.
    pub fn hello(&self) -> Result<Hello> {
        self.0.get("/v1/hello")
    }

    /// The whole daemon at a glance.
    pub fn status(&self) -> Result<Status> {
        self.0.get("/v1/status")
    }

    /// All that waits for a person and every change of it, for as long as the daemon runs.
    pub fn events(&self) -> Result<Events> {
        Events::open(&self.0, "")
    }

    /// Waits until a server is attached or skipped. Either way it stays in the config.
    pub fn add(&self, request: &AddLabel) -> Result<Added> {
        self.0.request(Method::POST, "/v1/labels").json(request)?.patient().answer()
    }

    /// Replaces all of a label's settings.
    pub fn replace(&self, label: &Name, settings: &LabelSettings) -> Result<()> {
        self.0
            .request(Method::PUT, format!("/v1/labels/{label}"))
            .json(settings)?
            .patient()
            .answer()
    }

    /// Also revokes the label's sign-in and forgets its rules.
    pub fn remove(&self, label: &Name) -> Result<LoggedOut> {
        self.0.delete(format!("/v1/labels/{label}"))
    }

    /// Finds the server that these settings describe, if it has been added.
    pub fn find_match(&self, settings: &LabelSettings) -> Result<Match> {
        self.0.post("/v1/matches", settings)
    }

    /// Sets the directories under which a server is offered.
    pub fn set_projects(&self, label: &Name, projects: &Projects) -> Result<()> {
        self.0.request(Method::PUT, format!("/v1/labels/{label}/projects")).json(projects)?.answer()
    }

    /// Sets who shares one process of a server, and whose roots it is given.
    pub fn set_sharing(&self, label: &Name, sharing: &Sharing) -> Result<()> {
        self.0.request(Method::PUT, format!("/v1/labels/{label}/sharing")).json(sharing)?.answer()
    }

    /// Sets whether an API gives agents its tools. With nothing it gives none, and `setup` offers them.
    pub fn set_tools(&self, api: &Name, tools: Option<bool>) -> Result<()> {
        let body = ApiTools::default().with_tools(tools);
        self.0.request(Method::PUT, format!("/v1/labels/{api}/tools")).json(&body)?.answer()
    }

    /// Puts a server in a sandbox with these grants, or takes it out.
    pub fn set_sandbox(&self, label: &Name, sandbox: Option<&Sandbox>) -> Result<()> {
        let path = format!("/v1/labels/{label}/sandbox");
        match sandbox {
            Some(sandbox) => self.0.request(Method::PUT, path).json(sandbox)?.answer(),
            None => self.0.delete(path),
        }
    }

    /// Installs a server's package and starts it once, without putting it to use.
    pub fn install(
        &self,
        label: &Name,
        request: &NewInstall,
        mut progress: impl FnMut(&str),
    ) -> Result<Installed> {
        let request =
            self.0.request(Method::POST, format!("/v1/labels/{label}/installs")).json(request)?;
        for line in BufReader::new(request.patient().stream()?).lines().map_while(|line| line.ok())
        {
            match serde_json::from_str(&line) {
                Ok(InstallStep::Progress(line)) => progress(&line),
                Ok(InstallStep::Installed(installed)) => return Ok(*installed),
                Ok(InstallStep::Failed(error)) => return Err(error),
                _ => {}
            }
        }
        let message = "the daemon stopped during the install, and nothing was changed";
        Err(Error::new(ErrorCode::DaemonUnavailable, message, "try again").retryable())
    }

    /// Removes the installs that are neither in use nor the previous one.
    pub fn remove_unused_installs(&self, label: &Name) -> Result<()> {
        self.0.request(Method::DELETE, format!("/v1/labels/{label}/installs")).patient().answer()
    }

    /// Removes a new install that is not wanted, and leaves those that other callers have made.
    pub fn discard_install(&self, label: &Name, id: &Name) -> Result<()> {
        self.0
            .request(Method::DELETE, format!("/v1/labels/{label}/installs/{id}"))
            .patient()
            .answer()
    }

    /// Has a server start from an install, and keeps the one in use as the previous one.
    pub fn pin(&self, label: &Name, install: &UseInstall) -> Result<()> {
        self.0
            .request(Method::PUT, format!("/v1/labels/{label}/pin"))
            .json(install)?
            .patient()
            .answer()
    }

    /// Has a server start by its command again, and removes its installs.
    pub fn unpin(&self, label: &Name) -> Result<()> {
        self.0.request(Method::DELETE, format!("/v1/labels/{label}/pin")).patient().answer()
    }

    /// Tries the store's key, and looks for each label's program or provider.
    pub fn checkup(&self) -> Result<Checkup> {
        self.0.request(Method::POST, "/v1/checkup").patient().answer()
    }

    /// What a server has lately written beside the protocol.
    pub fn logs(&self, label: &Name) -> Result<Logs> {
        self.0.get(format!("/v1/labels/{label}/logs"))
    }

    /// Keeps a server or API from all use, or lets it be used again.
    pub fn set_disabled(&self, label: &Name, is_disabled: bool) -> Result<()> {
        let method = if is_disabled { Method::PUT } else { Method::DELETE };
        self.0.request(method, format!("/v1/labels/{label}/disabled")).patient().answer()
    }

    /// Stops a server and starts it afresh. The status says how that went.
    pub fn restart(&self, label: &Name) -> Result<ServerStatus> {
        self.0.request(Method::POST, format!("/v1/labels/{label}/restart")).patient().answer()
    }

    /// Has a server list its tools now.
    pub fn check_server(&self, label: &Name) -> Result<ServerStatus> {
        self.0.request(Method::POST, format!("/v1/labels/{label}/check")).patient().answer()
    }

    /// The connected agents.
    pub fn sessions(&self) -> Result<OpenSessions> {
        self.0.get("/v1/sessions")
    }

    /// Ends any agent's session.
    pub fn end_session(&self, id: &str) -> Result<()> {
        self.0.delete(format!("/v1/sessions/{}", escaped(id)))
    }

    /// The rules that would go on covering some of this one's calls.
    pub fn cover(&self, rule: &str) -> Result<Rules> {
        self.0.get(format!("/v1/rules/{}/cover", escaped(rule)))
    }

    /// Counts the audit log, and gives a page of it.
    pub fn activity(&self, filter: &ActivityFilter) -> Result<Activity> {
        self.0.request(Method::GET, format!("/v1/activity?{}", query(filter)?)).patient().answer()
    }

    /// What else a yes would let run.
    pub fn reach(&self, approval: &str) -> Result<Reach> {
        self.0.get(format!("/v1/approvals/{}/reach", escaped(approval)))
    }

    /// What this yes would allow and let run. It fails as the answer would, and changes nothing.
    pub fn preview(&self, approval: &str, answer: &Approve) -> Result<Preview> {
        self.0.post(format!("/v1/approvals/{}/preview", escaped(approval)), answer)
    }

    /// The sign-ins that wait for a person.
    pub fn consents(&self) -> Consents<'_> {
        Consents(&self.0)
    }

    /// Hands a consent the address that a browser on another machine ended on.
    pub fn paste_redirect(&self, consent: &str, url: Secret) -> Result<()> {
        self.0
            .post(format!("/v1/consents/{}/redirect", escaped(consent)), &PastedRedirect::new(url))
    }

    /// Gets a token by a grant that needs no person, without handing it out.
    pub fn run_grant(&self, label: &Name) -> Result<SlotStatus> {
        self.0.request(Method::POST, format!("/v1/slots/{label}/grant")).answer()
    }

    /// Cancels the label's sign-in, also one that still waits for its provider.
    pub fn cancel_sign_in(&self, label: &Name) -> Result<()> {
        self.0.delete(format!("/v1/slots/{label}/consent"))
    }

    /// Revokes the label's sign-in at its provider, and forgets it.
    pub fn logout(&self, label: &Name) -> Result<LoggedOut> {
        self.0.delete(format!("/v1/slots/{label}"))
    }

    /// All that waits for a person.
    pub fn pending(&self) -> Result<Pending> {
        self.0.get("/v1/pending")
    }

    /// A waiting call laid out for reading.
    pub fn layout(&self, approval: &str) -> Result<Layout> {
        self.0.get(format!("/v1/approvals/{}/layout", escaped(approval)))
    }

    /// The rule that a waiting call proposes.
    pub fn offer(&self, approval: &str) -> Result<Offer> {
        self.0.get(format!("/v1/approvals/{}/offer", escaped(approval)))
    }

    /// Whether a call would run, ask or be refused.
    pub fn explain(&self, call: &Explain) -> Result<Explanation> {
        self.0.request(Method::POST, "/v1/explanations").json(call)?.patient().answer()
    }

    /// Lets a waiting call run. The first answer from anywhere wins.
    pub fn approve(&self, id: &str, answer: &Approve) -> Result<()> {
        self.0.post(format!("/v1/approvals/{}/approve", escaped(id)), answer)
    }

    /// Refuses a waiting call.
    pub fn deny(&self, id: &str, answer: &Deny) -> Result<()> {
        self.0.post(format!("/v1/approvals/{}/deny", escaped(id)), answer)
    }

    /// Attaches the server first if its tools are not yet known.
    pub fn make_rule(&self, rule: &NewRule) -> Result<Rule> {
        self.0.request(Method::POST, "/v1/rules").json(rule)?.patient().answer()
    }

    /// The rules and session answers in force, each with the calls that it has decided.
    pub fn rules(&self) -> Result<Rules> {
        self.0.request(Method::GET, "/v1/rules").patient().answer()
    }

    /// Ends a rule or a session answer.
    pub fn revoke_rule(&self, id: &str) -> Result<()> {
        self.0.delete(format!("/v1/rules/{}", escaped(id)))
    }

    /// A server's tools with their classes, and what its hints suggest.
    pub fn review(&self, label: &Name, workspace: Option<&Path>) -> Result<Review> {
        let query = query(&[("workspace", workspace)])?;
        self.0
            .request(Method::GET, format!("/v1/labels/{label}/classes?{query}"))
            .patient()
            .answer()
    }

    /// A server's last known tools, each with its class and rules. It starts nothing.
    pub fn known_tools(&self, label: &Name) -> Result<KnownTools> {
        self.0.get(format!("/v1/labels/{label}/tools"))
    }

    /// Blocks one tool for every profile.
    pub fn block_tool(&self, label: &Name, tool: &BlockTool) -> Result<Rule> {
        let request = self.0.request(Method::POST, format!("/v1/labels/{label}/blocks"));
        request.json(tool)?.patient().answer()
    }

    /// Gives classes to tools as they were reviewed.
    pub fn classify(&self, label: &Name, classes: &Classes) -> Result<Rules> {
        self.0.post(format!("/v1/labels/{label}/classes"), classes)
    }

    /// Every profile as it is in force.
    pub fn profiles(&self) -> Result<Profiles> {
        self.0.get("/v1/profiles")
    }

    /// Adds a profile, and opens its socket.
    pub fn add_profile(&self, request: &AddProfile) -> Result<ProfileStatus> {
        self.0.post("/v1/profiles", request)
    }

    /// Changes the settings that are given, and no others.
    pub fn change_profile(&self, name: &Name, settings: &ProfileSettings) -> Result<ProfileStatus> {
        self.0.request(Method::PATCH, format!("/v1/profiles/{name}")).json(settings)?.answer()
    }

    /// Also ends its sessions.
    pub fn remove_profile(&self, name: &Name) -> Result<()> {
        self.0.delete(format!("/v1/profiles/{name}"))
    }

    /// What each session of a period did.
    pub fn report(&self, filter: &ReportFilter) -> Result<Report> {
        self.0.get(format!("/v1/report?{}", query(filter)?))
    }

    /// The entries behind one row of a report.
    pub fn report_entries(&self, ids: &[i64]) -> Result<ReportEntries> {
        let ids = Vec::from_iter(ids.iter().map(i64::to_string)).join(",");
        self.0.get(format!("/v1/report/entries?ids={ids}"))
    }

    /// Makes the allow that a row of a report names. `entry` is one of that row's.
    pub fn allow_entry(&self, entry: i64, rule: &NarrowRule) -> Result<Rule> {
        self.0
            .request(Method::POST, format!("/v1/audit/{entry}/rule"))
            .json(rule)?
            .patient()
            .answer()
    }

    /// The runs that have not ended.
    pub fn runs(&self) -> Result<RunsInProgress> {
        self.0.get("/v1/runs")
    }

    /// The latest entries that match.
    pub fn audit(&self, filter: &AuditFilter) -> Result<AuditEntries> {
        self.0.get(format!("/v1/audit?{}", query(filter)?))
    }

    /// The latest entries, and then each one as it is finished, until the daemon stops.
    pub fn follow_audit(
        &self,
        filter: &AuditFilter,
    ) -> Result<impl Iterator<Item = AuditEntry> + use<>> {
        let request = self.0.request(Method::GET, format!("/v1/audit/follow?{}", query(filter)?));
        let lines = BufReader::new(request.patient().stream()?).lines().map_while(|line| line.ok());
        Ok(lines.filter_map(|line| serde_json::from_str(&line).ok()))
    }

    /// The names of the stored secrets.
    pub fn secrets(&self) -> Result<SecretNames> {
        self.0.get("/v1/secrets")
    }

    /// Stores a value for settings to name as `${secret:NAME}`.
    pub fn set_secret(&self, name: &Name, value: Secret) -> Result<()> {
        let request = self.0.request(Method::PUT, format!("/v1/secrets/{name}"));
        request.json(&SecretValue::new(value))?.answer()
    }

    /// Has `${secret:NAME}` stand for what a program prints.
    pub fn set_secret_command(&self, name: &Name, command: &SecretCommand) -> Result<()> {
        self.0.request(Method::PUT, format!("/v1/secrets/{name}/command")).json(command)?.answer()
    }

    /// Forgets a stored value.
    pub fn remove_secret(&self, name: &Name) -> Result<()> {
        self.0.delete(format!("/v1/secrets/{name}"))
    }

    /// Keeps the store's key in a file instead of the keyring, and says which.
    pub fn use_key_file(&self, choice: &UseKeyFile) -> Result<KeyFile> {
        self.0.request(Method::PUT, "/v1/store/key-file").json(choice)?.answer()
    }

    /// Forgets every sign-in and secret.
    pub fn reset_store(&self) -> Result<()> {
        self.0.request(Method::POST, "/v1/store/reset").answer()
    }

    /// Turns the loopback MCP endpoint on, and gives a profile's way to it.
    pub fn open_endpoint(&self, request: &OpenEndpoint) -> Result<Endpoint> {
        self.0.post("/v1/endpoint", request)
    }

    /// Turns the loopback MCP endpoint off.
    pub fn close_endpoint(&self) -> Result<()> {
        self.0.delete("/v1/endpoint")
    }

    /// Opens the owner's page if it is closed, and gives a link to it that works once.
    pub fn open_page(&self, request: &OpenPage) -> Result<Page> {
        self.0.post("/v1/pages", request)
    }

    /// Closes the page's ports, and so every tab's access.
    pub fn close_pages(&self) -> Result<()> {
        self.0.delete("/v1/pages")
    }

    /// The APIs that a run would have.
    pub fn run_apis(&self, place: &RunPlace) -> Result<RunApis> {
        self.0.request(Method::POST, "/v1/run-apis").json(place)?.answer()
    }

    /// Plans a run whose lock the caller holds.
    pub fn begin_run(&self, request: &NewRun) -> Result<Run> {
        self.0.request(Method::POST, "/v1/runs").json(request)?.patient().answer()
    }

    /// Waits until a run's sandbox no longer hides a protected file.
    pub fn await_exposure(&self, run: &Name) -> Result<Exposure> {
        self.0.request(Method::GET, format!("/v1/runs/{run}/exposure")).patient().answer()
    }

    /// Gives a daemon that has started again the certificate of a run.
    pub fn restore_run_certificate(&self, run: &Name, leaf: &RunCertificate) -> Result<()> {
        self.0.request(Method::PUT, format!("/v1/runs/{run}/certificate")).json(leaf)?.answer()
    }

    /// Finishes a run in which nothing runs any more.
    pub fn finish_run(&self, run: &Name) -> Result<RunReport> {
        self.0.request(Method::DELETE, format!("/v1/runs/{run}")).patient().answer()
    }

    /// The phone's server, and its latest failure.
    pub fn phone(&self) -> Result<PhoneStatus> {
        self.0.get("/v1/phone")
    }

    /// Pairs with an ntfy server, which is then sent the questions that nobody answers.
    pub fn pair_phone(&self, request: &PairPhone) -> Result<PairedPhone> {
        self.0.request(Method::PUT, "/v1/phone").json(request)?.answer()
    }

    /// Forgets the phone's topics, and ends every code that it was sent.
    pub fn unpair_phone(&self) -> Result<()> {
        self.0.delete("/v1/phone")
    }

    /// Pushes a message that asks nothing.
    pub fn test_phone(&self) -> Result<()> {
        self.0.request(Method::POST, "/v1/phone/test").answer()
    }

    /// The labels and profiles as `config.toml` has them now. No reference to a secret is filled in.
    pub fn settings(&self) -> Result<Settings> {
        self.0.get("/v1/settings")
    }

    /// Applies `config.toml`. After an error the last good config stays.
    pub fn reload(&self) -> Result<()> {
        self.0.request(Method::POST, "/v1/reload").answer()
    }

    /// Stops the daemon, and waits to hear which sign-ins could not be stored.
    pub fn stop(&self) -> Result<Stopped> {
        self.0.request(Method::POST, "/v1/stop").answer()
    }
}

fn query(parameters: &impl serde::Serialize) -> Result<String> {
    serde_urlencoded::to_string(parameters).map_err(Error::internal)
}
