use std::path::PathBuf;

use clap::Args;
use gatepost_proto::{Class, Classes, Effect, Error, Name, Result, ReviewedTool, ToolClass};

use super::{candidates, output, rules, terminal, tools::summary, values::word};
use crate::{Control, api::workspace};

const SERVERS_WORD: &str =
    "The suggestions are the server's own word. A tool of class read runs without asking.";

#[derive(Args)]
pub struct Classify {
    /// A tool or a glob. A label alone reviews all its tools, with the server's hints as suggestions
    #[arg(value_name = "LABEL[/TOOL]")]
    #[arg(add = candidates::tools_of_rules())]
    tools: String,
    /// read, write, destructive or unknown
    #[arg(value_parser = word::<Class>)]
    class: Option<Class>,
    /// Take the suggestions without asking
    #[arg(short, long, conflicts_with = "class")]
    yes: bool,
    /// Print the classes and suggestions as JSON, and change nothing
    #[arg(long, conflicts_with_all = ["class", "yes"])]
    json: bool,
}

impl Classify {
    pub fn run(self) -> Result<()> {
        match self.class {
            Some(class) => {
                rules::make(&rules::new_rule(Effect::Classify, &self.tools)?.with_class(class))
            }
            None if self.tools.contains('/') => Err(Error::invalid(
                "the class is missing",
                "add read, write, destructive or unknown",
            )),
            None => self.review(&self.tools.parse()?),
        }
    }

    fn review(&self, label: &Name) -> Result<()> {
        let control = Control::from_env()?;
        let review = terminal::waiting(&format!("Looking up {label}"), || {
            control.review(label, workspace().as_deref())
        })?;
        if self.json {
            return output::json(&review);
        }
        show(&review.tools)?;

        // A class that the owner has given is not for a hint to change.
        let open: Vec<&ReviewedTool> =
            review.tools.iter().filter(|tool| tool.class == Class::Unknown).collect();
        let choose: fn(&ReviewedTool) -> Class = match self.choice(open.len()).as_str() {
            "y" | "yes" => |tool| tool.suggested,
            "e" => ask_class,
            _ => {
                output::note(format!(
                    "Nothing was changed. gatepost classify {label} --yes takes the suggestions."
                ));
                return Ok(());
            }
        };
        let given =
            |tool: &&ReviewedTool| ToolClass::new(&tool.tool, &tool.fingerprint, choose(tool));
        let tools = open.iter().map(given).filter(|given| given.class != Class::Unknown).collect();
        let made = control.classify(label, &Classes::new(tools).with_workspace(workspace()))?;
        output::note(format!("Classified {}.", output::counted(made.rules.len(), "tool")));
        Ok(())
    }

    fn choice(&self, open: usize) -> String {
        if self.yes || open == 0 {
            return "y".to_owned();
        }
        if !terminal::is_attended() {
            return String::new();
        }
        output::note(format!("\n{SERVERS_WORD}"));
        terminal::prompt("Take them for the unknown tools? y = all, e = go through each, n = no:");
        terminal::read_line().unwrap_or_default().to_lowercase()
    }
}

/// A server's tools as they were when the person was shown them.
pub struct Reviewed {
    label: Name,
    workspace: Option<PathBuf>,
    tools: Vec<ReviewedTool>,
}

impl Reviewed {
    pub fn of(control: &Control, label: Name, workspace: Option<PathBuf>) -> Result<Self> {
        Ok(Self { tools: control.review(&label, workspace.as_deref())?.tools, label, workspace })
    }

    fn read_only(&self) -> Vec<ToolClass> {
        let claims =
            |tool: &&ReviewedTool| tool.class == Class::Unknown && tool.suggested == Class::Read;
        self.tools
            .iter()
            .filter(claims)
            .map(|tool| ToolClass::new(&tool.tool, &tool.fingerprint, Class::Read))
            .collect()
    }
}

/// Shows the servers' hints, and on a yes lets the tools that claim only to read run unasked.
pub fn offer_read_only(control: &Control, servers: &[Reviewed]) -> Result<()> {
    for server in servers.iter().filter(|server| !server.tools.is_empty()) {
        output::say(format!("\nThe tools of {}:", server.label))?;
        show(&server.tools)?;
    }
    let count = servers.iter().map(|server| server.read_only().len()).sum();
    if count == 0 {
        return Ok(());
    }
    output::note(format!("\n{SERVERS_WORD}"));
    // Not a yes by default: a key pressed during the wait before it would count as one.
    if !terminal::confirm(&format!(
        "Give the class read to the {} suggested for it?",
        output::counted(count, "tool")
    )) {
        output::note("Every tool asks. gatepost classify LABEL goes through a server's tools.");
        return Ok(());
    }
    let mut made = 0;
    for server in servers.iter().filter(|server| !server.read_only().is_empty()) {
        let classes = Classes::new(server.read_only()).with_workspace(server.workspace.clone());
        match control.classify(&server.label, &classes) {
            Ok(rules) => made += rules.rules.len(),
            Err(error) => output::report("warning", &error),
        }
    }
    output::note(format!("Classified {}.", output::counted(made, "tool")));
    Ok(())
}

fn show(tools: &[ReviewedTool]) -> Result<()> {
    let heading = ["TOOL", "CLASS", "SUGGESTED", "THE SERVER SAYS"].map(String::from).into();
    let row = |tool: &ReviewedTool| {
        vec![
            tool.tool.clone(),
            tool.class.to_string(),
            tool.suggested.to_string(),
            summary(&tool.description),
        ]
    };
    output::say(output::table(
        &Vec::from_iter([heading].into_iter().chain(tools.iter().map(row))),
        "",
    ))
}

fn ask_class(tool: &ReviewedTool) -> Class {
    loop {
        terminal::prompt(&format!(
            "{}: read, write, destructive or unknown [{}]:",
            tool.tool, tool.suggested
        ));
        match terminal::read_line().as_deref().map(|typed| (typed, word(typed))) {
            None => return Class::Unknown,
            Some(("", _)) => return tool.suggested,
            Some((_, Ok(class))) => return class,
            Some(_) => {}
        }
    }
}
