//! The `gatepost` command line. Results go to stdout, everything else to stderr.

mod add;
mod agent_shell;
mod answer;
mod arguments;
mod audit;
mod browser;
mod call;
mod candidates;
mod classify;
mod connect;
mod console;
mod daemon;
mod disconnect;
mod doctor;
mod endpoint;
mod explain;
mod export;
mod fetch;
mod help;
mod hook;
mod host_rules;
mod import;
mod login;
mod logout;
mod logs;
mod manual;
mod mcp;
mod output;
mod overview;
mod paste;
mod pending;
mod phone;
mod pin;
mod profile;
mod protect;
mod question;
mod remove;
mod report;
mod rule_lines;
mod rules;
mod run;
mod sandbox;
mod secret;
mod session;
mod sessions;
mod setup;
mod since;
mod spinner;
mod status;
mod store;
mod terminal;
mod token;
mod tools;
mod ui;
mod uninstall;
mod upgrade;
mod upkeep;
mod usage;
mod values;
mod watch;

use std::{env, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use gatepost_proto::{Effect, Error, ErrorCode, Result};

use crate::Control;

/// One daemon holds the sign-ins and MCP servers of all your AI agents, and asks before a tool runs.
#[derive(Parser)]
#[command(name = "gatepost", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

const AFTER_HELP: &str = "Exit codes: 0 done, 1 failed, 2 usage, 3 sign-in needed, \
                          4 refused by policy or a person, 5 unavailable for now.";

// Building the flags of every command would take longer than getting a token.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Import the servers of every agent found, and connect the agents
    Setup(setup::Setup),
    /// Add what gatepost export printed, or the servers in an agent's files
    Import(import::Import),
    /// Print your servers, profiles, classes, blocks, asks and protections, with no secret in them
    Export,
    /// Have an agent reach its servers through Gatepost
    Connect(connect::Connect),
    /// Give an agent its own entries back
    Disconnect(disconnect::Disconnect),
    /// Add an MCP server or an API
    Add(Box<add::Add>),
    /// Remove a server or API, with its sign-in and rules
    Remove(remove::Remove),
    /// Stop a server or API and keep it from all use, while its rules and sign-in stay
    Disable(upkeep::OneLabel),
    /// Let a disabled server or API be used again
    Enable(upkeep::OneLabel),
    /// Stop a server and start it afresh
    Restart(upkeep::OneLabel),
    /// Install an npx or uvx server's package, and start it from there from now on
    Pin(pin::Pin),
    /// Have a pinned server start by its command again
    Unpin(pin::Unpin),
    /// Show what is new in the pinned servers, and switch to it on a yes
    Upgrade(upgrade::Upgrade),
    /// Keep a server from all files and hosts but those that you grant
    Sandbox(sandbox::Sandbox),
    /// Run an agent or any command in a sandbox that holds this project and little else
    Run(run::Run),
    /// Show the servers, sign-ins and profiles
    Status(status::Status),
    /// List the connected agents, or end a session
    Sessions(sessions::Sessions),
    /// Sign in to a server or API
    Login(login::Login),
    /// Revoke and forget a sign-in
    Logout(logout::Logout),
    /// Print an access token
    Token(token::Token),
    /// Send a request to an API with its credential
    Fetch(fetch::Fetch),
    /// List the tools that agents see
    Tools(tools::Tools),
    /// Call a tool
    Call(call::Call),
    /// Serve MCP on stdio; configure your agents with this
    Mcp(mcp::Mcp),
    /// Judge a call of an agent's own tools; connect --built-in-tools has the agent run this
    Hook(hook::Hook),
    /// Show calls and sign-ins as they arrive, and answer them
    Watch(watch::Watch),
    /// Open the inbox, servers, rules and activity in a browser
    Ui(ui::Ui),
    /// Push the questions that you do not answer to your phone
    #[command(subcommand)]
    Phone(phone::Phone),
    /// List the calls and sign-ins that wait for you
    Pending(pending::Pending),
    /// Let a waiting call run
    Approve(answer::Approve),
    /// Refuse a waiting call
    Deny(answer::Deny),
    /// Let matching tools run without asking
    Allow(rules::Allow),
    /// Refuse matching tools, those yet to come included
    Block(rules::Restrict),
    /// Have matching tools always ask you, whatever else allows them
    Ask(rules::Restrict),
    /// Keep files from every tool of every agent and server
    Protect(protect::Protect),
    /// Say whether tools read, write or destroy, for the mode to go by
    Classify(classify::Classify),
    /// List or revoke the rules, classes and session answers
    Rules(rules::Rules),
    /// Say whether a call would run, ask or be refused, and by which rule
    Explain(explain::Explain),
    /// Give each agent its own socket and policy
    #[command(subcommand)]
    Profile(profile::Profile),
    /// Show who called what, and who decided
    Audit(audit::Audit),
    /// Show what each agent changed, what it was refused, and which rule would help
    Report(report::Report),
    /// Keep values that settings name as ${secret:NAME}
    #[command(subcommand)]
    Secret(secret::Secret),
    /// Choose where the store's key is kept, or start the store afresh
    #[command(subcommand)]
    Store(store::Store),
    /// Open a loopback URL for agents that cannot start a program
    Endpoint(endpoint::Endpoint),
    /// Show what a server, or the daemon, has logged
    Logs(logs::Logs),
    /// Apply edits of config.toml
    Reload,
    /// Start or stop the daemon, or run it as a service
    #[command(subcommand)]
    Daemon(daemon::Daemon),
    /// Sign out, and remove the service, the keys and the data
    Uninstall(uninstall::Uninstall),
    /// Check the installation, servers, providers and agents, and name each fix
    Doctor(doctor::Doctor),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Write the man pages into a directory
    Man(manual::Man),
}

/// The whole of the `gatepost` program.
pub fn main() -> ExitCode {
    let parsed = frequent_command().map_or_else(parse, |frequent| Ok(Some(frequent)));
    let ended = parsed.and_then(|command| match command {
        Some(command) => run(command),
        None => overview::run().map(|()| ExitCode::SUCCESS),
    });
    ended.unwrap_or_else(|error| {
        output::report("error", &error);
        ExitCode::from(exit_code(&error))
    })
}

fn parse() -> Result<Option<Command>> {
    manual::complete_if_asked(Cli::command);
    let explain = |refusal: clap::Error| {
        let typed = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        usage::slip(&refusal, &Vec::from_iter(typed)).unwrap_or_else(|| refusal.exit())
    };
    let line = help::with_groups(Cli::command()).try_get_matches().map_err(explain)?;
    agent_shell::check(&line)?;
    Ok(Cli::from_arg_matches(&line).map_err(explain)?.command)
}

/// A script may ask for a token before each request, and an agent runs its hook before each call.
/// Building even the outline of all commands takes longer than the daemon does to answer them. Any
/// other form is left to clap.
fn frequent_command() -> Option<Command> {
    let words: Vec<String> =
        env::args_os().skip(1).map(|word| word.into_string().ok()).collect::<Option<_>>()?;
    match &words[..] {
        [command, target] if command == "token" && !target.starts_with('-') => {
            Some(Command::Token(token::Token::of(target)))
        }
        [command, agent] if command == "hook" => Some(Command::Hook(hook::Hook {
            agent: ValueEnum::from_str(agent, true).ok()?,
            connected_servers: false,
            after_end: None,
        })),
        _ => None,
    }
}

fn run(command: Command) -> Result<ExitCode> {
    let done = match command {
        Command::Run(command) => return command.run(),
        Command::Setup(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Export => export::run(),
        Command::Connect(command) => command.run(),
        Command::Disconnect(command) => command.run(),
        Command::Add(command) => command.run(),
        Command::Remove(command) => command.run(),
        Command::Disable(command) => command.disable(),
        Command::Enable(command) => command.enable(),
        Command::Restart(command) => command.restart(),
        Command::Sessions(command) => command.run(),
        Command::Pin(command) => command.run(),
        Command::Unpin(command) => command.run(),
        Command::Upgrade(command) => command.run(),
        Command::Sandbox(command) => command.run(),
        Command::Status(command) => command.run(),
        Command::Login(command) => command.run(),
        Command::Logout(command) => command.run(),
        Command::Token(command) => command.run(),
        Command::Fetch(command) => command.run(),
        Command::Tools(command) => command.run(),
        Command::Call(command) => command.run(),
        Command::Mcp(command) => command.run(),
        Command::Hook(command) => command.run(),
        Command::Watch(command) => command.run(),
        Command::Ui(command) => command.run(),
        Command::Phone(command) => command.run(),
        Command::Pending(command) => command.run(),
        Command::Approve(command) => command.run(),
        Command::Deny(command) => command.run(),
        Command::Allow(command) => command.run(),
        Command::Block(command) => command.run(Effect::Block),
        Command::Ask(command) => command.run(Effect::Ask),
        Command::Protect(command) => command.run(),
        Command::Classify(command) => command.run(),
        Command::Profile(command) => command.run(),
        Command::Audit(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Rules(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Secret(command) => command.run(),
        Command::Store(command) => command.run(),
        Command::Endpoint(command) => command.run(),
        Command::Logs(command) => command.run(),
        Command::Reload => Control::from_env()?.reload().map(|()| output::note("Reloaded.")),
        Command::Daemon(command) => command.run(),
        Command::Uninstall(command) => command.run(),
        Command::Doctor(command) => command.run(),
        Command::Completions(command) => command.run(),
        Command::Man(command) => command.run(),
    };
    done.map(|()| ExitCode::SUCCESS)
}

fn exit_code(error: &Error) -> u8 {
    use ErrorCode::*;
    match error.code {
        InvalidRequest => 2,
        SignInRequired | ConsentRequired | InsufficientScope => 3,
        Forbidden | Denied | Unattended | ApprovalExpired | ConsentRefused => 4,
        _ if error.retryable => 5,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::guards::COMMANDS;

    /// An agent's shell may run these: none gives it leave, and the daemon judges those that call.
    const UNGUARDED: [&str; 22] = [
        "ask",
        "audit",
        "block",
        "call",
        "completions",
        "deny",
        "doctor",
        "explain",
        "export",
        "fetch",
        "hook",
        "login",
        "logout",
        "logs",
        "man",
        "mcp",
        "pending",
        "protect",
        "report",
        "status",
        "token",
        "tools",
    ];

    #[test]
    fn every_command_has_one_example_in_the_help_and_it_parses() {
        let mut shown = Vec::new();
        for example in help::examples() {
            let words = shlex::split(&format!("gatepost {example}")).unwrap();
            assert!(Cli::try_parse_from(&words).is_ok(), "{example}");
            shown.push(words[1].clone());
        }
        let cli = Cli::command();
        let mut commands = Vec::from_iter(cli.get_subcommands().map(clap::Command::get_name));
        commands.sort_unstable();
        shown.sort_unstable();
        assert_eq!(commands, shown);
    }

    #[test]
    fn every_command_is_marked_as_guarded_or_not() {
        let cli = Cli::command();
        let mut commands = Vec::from_iter(cli.get_subcommands().map(clap::Command::get_name));
        let mut marked = [&COMMANDS[..], &UNGUARDED, &[agent_shell::NEVER]].concat();
        commands.sort_unstable();
        marked.sort_unstable();
        assert_eq!(commands, marked);
    }
}
