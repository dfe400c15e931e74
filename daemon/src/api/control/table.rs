//! Every route of the owner's socket. Those marked `[page]` are also served to the page, and no
//! other can be reached from a browser. So the page cannot add a server, widen a sandbox, or read a
//! token or a setting.

use super::{
    Owner, approvals, audit, confinement, daemon, labels, phone, ports, profiles, report, rules,
    runs, secrets, sessions, sign_ins,
};
use crate::api::{routes::routes, shared};

routes! {
    Owner, page_routes;

    /// The daemon's version, and what this socket offers.
    get "/v1/hello" => daemon::hello,
    /// The whole daemon at a glance. It starts nothing.
    get "/v1/status" => daemon::status [page],
    /// A snapshot, then changes. A slow reader gets a new snapshot.
    get "/v1/events" => daemon::events,
    /// Tries the store's key, and looks for each label's program or provider.
    post "/v1/checkup" => daemon::checkup,
    /// The labels and profiles as `config.toml` has them now. No reference to a secret is filled in.
    get "/v1/settings" => daemon::settings,
    /// Applies `config.toml`. After an error the last good config stays.
    post "/v1/reload" => daemon::reload,
    /// Stops the daemon, and answers once its servers have ended and its tokens are stored.
    post "/v1/stop" => daemon::stop,

    /// All that waits for a person.
    get "/v1/pending" => approvals::pending,
    /// A waiting call laid out for reading, escaped and complete.
    get "/v1/approvals/{id}/layout" => approvals::layout [page],
    /// The narrowest useful rule for a waiting call, and why the nearest rule did not decide it.
    get "/v1/approvals/{id}/offer" => approvals::offer [page],
    /// Whether its caller still waits, and how many other calls each kind of yes would let run.
    get "/v1/approvals/{id}/reach" => approvals::reach [page],
    /// What this yes would allow, and which other calls it would let run. It changes nothing.
    post "/v1/approvals/{id}/preview" => approvals::preview [page],
    /// Lets a waiting call run. The first answer from anywhere wins.
    post "/v1/approvals/{id}/approve" => approvals::approve [page],
    /// Refuses a waiting call.
    post "/v1/approvals/{id}/deny" => approvals::deny [page],

    /// Starts a sign-in, or joins the label's pending one. It returns at once.
    post "/v1/consents" => sign_ins::start_consent [page],
    /// A consent that is still pending.
    get "/v1/consents/{id}" => shared::consent,
    /// Cancels a consent.
    delete "/v1/consents/{id}" => shared::cancel_consent [page],
    /// Waits until a consent has ended. Any client may do this, not only the one that started it.
    post "/v1/consents/{id}/complete" => shared::complete_consent,
    /// Hands a consent the address that a browser on another machine ended on.
    post "/v1/consents/{id}/redirect" => sign_ins::paste_redirect,
    /// Cancels a label's sign-in, also one that still waits for its provider and so has no consent.
    delete "/v1/slots/{label}/consent" => sign_ins::cancel_sign_in [page],
    /// Gets a token by a grant that needs no person, without handing it out.
    post "/v1/slots/{label}/grant" => sign_ins::run_grant [page],
    /// Revokes a sign-in at its provider, and forgets it.
    delete "/v1/slots/{label}" => sign_ins::logout [page],

    /// Adds a server or an API. A server stays in the config even if it is skipped.
    post "/v1/labels" => labels::add,
    /// Replaces all of a label's settings. Its blocks stay, and its allows unless it now runs something else.
    put "/v1/labels/{label}" => labels::replace,
    /// Removes a server or an API, with its sign-in and rules.
    delete "/v1/labels/{label}" => labels::remove,
    /// What a server has lately written beside the protocol.
    get "/v1/labels/{label}/logs" => labels::logs [page],
    /// Keeps a server or an API from all use. Its rules and sign-in stay.
    put "/v1/labels/{label}/disabled" => labels::disable [page],
    /// Lets it be used again.
    delete "/v1/labels/{label}/disabled" => labels::enable [page],
    /// Stops a server and starts it afresh. The status says how that went.
    post "/v1/labels/{label}/restart" => labels::restart [page],
    /// Has a server list its tools now, and starts it if need be.
    post "/v1/labels/{label}/check" => labels::check_server [page],
    /// Sets the directories under which a server is offered.
    put "/v1/labels/{label}/projects" => labels::set_projects,
    /// Sets who shares one process of a server, and whose roots it is given.
    put "/v1/labels/{label}/sharing" => labels::set_sharing,
    /// Sets whether an API gives agents its three tools.
    put "/v1/labels/{label}/tools" => labels::set_tools,
    /// Finds the server that these settings describe, with their values in clear.
    post "/v1/matches" => labels::find_match,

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

    /// The APIs that a run would have, with their placeholders. It starts nothing.
    post "/v1/run-apis" => runs::apis,
    /// The runs that have not ended.
    get "/v1/runs" => runs::open_runs [page],
    /// Plans a run and its sandbox, and opens its sockets. `gatepost run` starts the command.
    post "/v1/runs" => runs::begin_run,
    /// Waits until a run's sandbox no longer hides a protected file. The caller must then end the run.
    get "/v1/runs/{id}/exposure" => runs::await_exposure,
    /// Gives a daemon that has started again the certificate of a run, whose key is never stored.
    put "/v1/runs/{id}/certificate" => runs::restore_certificate,
    /// Finishes a run in which nothing runs any more, and sets aside what it may not leave behind.
    delete "/v1/runs/{id}" => runs::finish_run,

    /// A server's tools with their classes, and what its hints suggest.
    get "/v1/labels/{label}/classes" => rules::review,
    /// The last known tools of a server or an API, each with its class and rules. It starts nothing.
    get "/v1/labels/{label}/tools" => rules::known_tools [page],
    /// Blocks one tool for every profile. For an API, that blocks the tool's requests however they are sent.
    post "/v1/labels/{label}/blocks" => rules::block_tool [page],
    /// Gives classes to tools as they were reviewed.
    post "/v1/labels/{label}/classes" => rules::classify [page],
    /// The rules and session answers in force, each with the calls that it has decided.
    get "/v1/rules" => rules::rules [page],
    /// Makes a rule. It attaches the server first if its tools are not yet known.
    post "/v1/rules" => rules::make_rule,
    /// Ends a rule or a session answer.
    delete "/v1/rules/{id}" => rules::revoke_rule [page],
    /// The rules that would go on covering some of its calls if this one were revoked.
    get "/v1/rules/{id}/cover" => rules::cover [page],
    /// Says whether a call would run, ask or be refused. It runs nothing.
    post "/v1/explanations" => rules::explain,

    /// The connected agents.
    get "/v1/sessions" => sessions::sessions [page],
    /// Ends a session, with its waiting calls, its session answers and the servers that are its alone.
    delete "/v1/sessions/{id}" => sessions::end_session [page],

    /// Every profile as it is in force.
    get "/v1/profiles" => profiles::profiles,
    /// Adds a profile, and opens its socket.
    post "/v1/profiles" => profiles::add_profile,
    /// Changes the settings that are given, and no others.
    patch "/v1/profiles/{name}" => profiles::change_profile,
    /// Removes a profile, and ends its sessions.
    delete "/v1/profiles/{name}" => profiles::remove_profile,

    /// The latest entries of the audit log that match.
    get "/v1/audit" => audit::audit [page],
    /// The same, and then each entry as it is finished.
    get "/v1/audit/follow" => audit::follow_audit,
    /// Counts all entries of the audit log that match, and gives a page of them.
    get "/v1/activity" => audit::activity [page],
    /// What each session of a period changed, and what it was refused.
    get "/v1/report" => report::report [page],
    /// The entries behind one row of a report, in plain words.
    get "/v1/report/entries" => report::report_entries [page],
    /// Makes the narrow allow that the entry of a refused or missed call names, for that call's profile.
    post "/v1/audit/{id}/rule" => report::allow_entry [page],

    /// The names of the stored secrets. No route gives a value back.
    get "/v1/secrets" => secrets::secrets,
    /// Stores a value for settings to name as `${secret:NAME}`.
    put "/v1/secrets/{name}" => secrets::set_secret,
    /// Has `${secret:NAME}` stand for what a program prints, each time that it is needed.
    put "/v1/secrets/{name}/command" => secrets::set_secret_command,
    /// Forgets a stored value.
    delete "/v1/secrets/{name}" => secrets::remove_secret,
    /// Keeps the store's key in a file instead of the keyring.
    put "/v1/store/key-file" => secrets::use_key_file,
    /// Forgets every sign-in and secret.
    post "/v1/store/reset" => secrets::reset_store,

    /// Turns the loopback MCP endpoint on, and gives a profile's way to it.
    post "/v1/endpoint" => ports::open_endpoint,
    /// Turns the loopback MCP endpoint off.
    delete "/v1/endpoint" => ports::close_endpoint,
    /// A link to the owner's page that works once. Its port serves the routes that have `x-page`.
    post "/v1/pages" => ports::open_page,
    /// Closes the page's ports, and so every tab's access.
    delete "/v1/pages" => ports::close_pages,

    /// The phone's server, and its latest failure. No route gives the topics back but the one that pairs.
    get "/v1/phone" => phone::phone,
    /// Pairs with an ntfy server, which is then sent the questions that nobody answers.
    put "/v1/phone" => phone::pair_phone,
    /// Forgets the phone's topics, and ends every code that it was sent.
    delete "/v1/phone" => phone::unpair_phone,
    /// Pushes a message that asks nothing.
    post "/v1/phone/test" => phone::test_phone,
}
