//! The commands by task, each with an example.

use std::fmt::Write;

use clap::Command;

use crate::agents;

/// The first word of each example is its command.
const GROUPS: [(&str, &[&str]); 9] = [
    ("Get started", &["setup", "run --net example.com -- make test", "status", "doctor"]),
    (
        "Answer calls",
        &[
            "watch",
            "ui",
            "pending",
            "approve k3f9x2a --similar",
            "deny k3f9x2a --reason 'not that folder'",
            "phone on https://ntfy.example.com",
        ],
    ),
    (
        "Allow, ask or refuse",
        &[
            "allow files/write_file --where 'path under ~/notes'",
            "block 'tracker/delete_*'",
            "ask host/shell --where 'command runs git push'",
            "protect ~/.ssh '*.pem' --reason 'Keys stay on this machine.'",
            "classify files",
            "rules",
            "explain files/write_file path=/etc/hosts",
            "profile add nightly --unattended",
            "report --since yesterday",
            "audit --since 12h",
        ],
    ),
    (
        "Look after servers",
        &[
            "add tracker https://mcp.example.com/mcp",
            "remove tracker",
            "disable tracker",
            "enable tracker",
            "restart files",
            "logs files",
            "pin files",
            "unpin files",
            "upgrade --dry-run",
            "sandbox files --write ~/notes",
        ],
    ),
    (
        "Sign in and keep secrets",
        &[
            "login tracker",
            "logout tracker",
            "secret set crm -- pass show work/crm",
            "store key-file",
        ],
    ),
    (
        "Connect agents",
        &[
            "connect AGENT",
            "disconnect AGENT",
            "sessions",
            "mcp --server files",
            "hook AGENT",
            "endpoint --profile nightly",
        ],
    ),
    (
        "Use tools and APIs yourself",
        &[
            "tools files",
            "call files/read_text_file path=/etc/hosts",
            "token crm",
            "fetch crm/Orders",
        ],
    ),
    ("Share a setup", &["export", "import team.toml"]),
    (
        "Run Gatepost itself",
        &[
            "daemon install",
            "reload",
            "completions bash",
            "man ~/.local/share/man/man1",
            "uninstall --dry-run",
        ],
    ),
];

/// Gives each command its example, and lists the commands by task. `-h` leaves the examples out.
pub fn with_groups(mut cli: Command) -> Command {
    let mut short = String::new();
    let mut long = String::new();
    let style = cli.get_styles().clone();
    let (heading, literal) = (style.get_header(), style.get_literal());
    for (title, examples) in GROUPS {
        for list in [&mut short, &mut long] {
            let _ = writeln!(list, "{heading}{title}:{heading:#}");
        }
        for example in examples {
            let example = filled_in(example);
            let name = example.split(' ').next().unwrap_or_default();
            let Some(command) = cli.find_subcommand_mut(name) else { continue };
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let line = format!("  {literal}{name:12}{literal:#} {about}\n");
            short += &line;
            let _ = writeln!(long, "{line}{:17}gatepost {example}", "");
            *command =
                std::mem::take(command).after_help(format!("Example:\n  gatepost {example}"));
        }
        [&mut short, &mut long].into_iter().for_each(|list| list.push('\n'));
    }
    cli.before_help(short.trim_end().to_owned()).before_long_help(long.trim_end().to_owned()).help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{{before-help}}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    ))
}

/// An example can be typed as it stands, so it names a real agent.
fn filled_in(example: &str) -> String {
    example.replace("AGENT", agents::EXAMPLE.name())
}

#[cfg(test)]
pub fn examples() -> impl Iterator<Item = String> {
    GROUPS.iter().flat_map(|(_, examples)| examples.iter().copied()).map(filled_in)
}
