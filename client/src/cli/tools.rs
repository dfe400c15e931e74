use clap::Args;
use gatepost_proto::{Class, Name, NewSession, Result, ShadowedTool, Tool, text};

use super::{
    candidates, output,
    session::{AsAgent, CommandSession},
    terminal,
};

const SUMMARY_CHARS: usize = 72;

#[derive(Args)]
pub struct Tools {
    /// Only these servers and APIs
    #[arg(value_name = "LABEL")]
    #[arg(add = candidates::labels())]
    servers: Vec<Name>,
    /// Name the tools as gatepost mcp --prefix does
    #[arg(long)]
    prefix: bool,
    /// Only the tools that match these words, best first, as find_tools ranks them
    #[arg(long, value_name = "WORDS", num_args = 1..)]
    search: Option<Vec<String>>,
    /// Print JSON, with each tool's whole definition
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    as_agent: AsAgent,
}

impl Tools {
    pub fn run(self) -> Result<()> {
        let options = NewSession::default().with_servers(self.servers).with_prefix(self.prefix);
        let session = CommandSession::open(self.as_agent.own_agent()?, "gatepost tools", options)?;
        let listed = terminal::waiting("Attaching the servers", || match &self.search {
            Some(words) => session.agent.search_tools(Some(&session.id), &words.join(" ")),
            None => session.agent.tools(Some(&session.id)),
        })?;
        if self.json {
            return output::json(&listed);
        }
        let any_classified = listed.tools.iter().any(|tool| tool.class != Class::Unknown);
        let row = |tool: &Tool| {
            let mut row = vec![format!("{}/{}", tool.server, tool.tool)];
            row.extend(self.prefix.then(|| tool.name.clone()));
            row.extend(any_classified.then(|| tool.class.to_string()));
            row.push(summary(&tool.description));
            row
        };
        if !listed.tools.is_empty() {
            output::say(output::table(&listed.tools.iter().map(row).collect::<Vec<_>>(), ""))?;
        } else if listed.servers.is_empty() {
            output::note(
                "This profile sees no servers. gatepost status shows them, and each profile's mode; gatepost add adds one.",
            );
        } else if self.search.is_some() {
            output::note("No tool matches those words.");
        }
        if listed.further_matches > 0 {
            let more = output::counted(listed.further_matches, "more tool");
            output::note(format!("The words also match {more}. Add a word, or name a server."));
        }
        for (label, error) in
            listed.servers.iter().filter_map(|s| Some((&s.label, s.error.clone()?)))
        {
            let mut error = error;
            error.message = format!("skipped {label}: {error}");
            output::report("warning", &error);
        }
        warn_of_shadowed(&listed.shadowed);
        Ok(())
    }
}

pub fn warn_of_shadowed(shadowed: &[ShadowedTool]) {
    for rivals in shadowed.chunk_by(|a, b| (&a.server, &a.by) == (&b.server, &b.by)) {
        let names: Vec<&str> = rivals.iter().map(|rival| rival.tool.as_str()).collect();
        output::warn(&format!(
            "{} hides these tools of {}, unless the agent uses gatepost mcp --prefix: {}",
            rivals[0].by,
            rivals[0].server,
            names.join(", ")
        ));
    }
}

pub fn summary(description: &Option<String>) -> String {
    let first_line = description.as_deref().and_then(|text| text.trim().lines().next());
    text::excerpt(first_line.unwrap_or_default(), SUMMARY_CHARS)
}
