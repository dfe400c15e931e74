use clap::Args;
use gatepost_proto::{Error, ErrorCode, NewSession, Result, ToolCall};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    arguments, candidates, output, question,
    session::{AsAgent, CommandSession},
};

#[derive(Args)]
pub struct Call {
    #[arg(value_name = "LABEL/TOOL")]
    #[arg(add = candidates::tools())]
    tool: String,
    /// One JSON object (- reads it from stdin), or key=value pairs
    #[arg(value_name = "JSON | KEY=VALUE")]
    arguments: Vec<String>,
    /// Print the whole result, as the server wrote it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    as_agent: AsAgent,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Outcome<'a> {
    #[serde(borrow)]
    content: Vec<&'a RawValue>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    is_error: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Content {
    Text { text: String },
}

impl Call {
    pub fn run(self) -> Result<()> {
        let (server, tool) = arguments::split_tool(&self.tool)?;
        let options = NewSession::default().with_servers([server.clone()]);
        let session = CommandSession::open(self.as_agent.own_agent()?, "gatepost call", options)?;
        let arguments =
            arguments::read(&self.arguments, || arguments::schema(&session, &server, tool))?;
        let agent = session.agent.clone();
        let tool = tool.to_owned();
        let arguments = Some(arguments);
        let call =
            ToolCall::new(server, tool).with_session(session.id.clone()).with_arguments(arguments);
        self.print(&question::through_gate(&session, move || agent.call(&call))?)
    }

    fn print(&self, result: &RawValue) -> Result<()> {
        let outcome: Outcome<'_> = serde_json::from_str(result.get()).unwrap_or_default();
        if self.json || outcome.content.is_empty() && outcome.structured_content.is_none() {
            output::json(&result)?;
        } else if outcome.content.is_empty() {
            output::json(&outcome.structured_content)?;
        } else {
            for item in outcome.content {
                match serde_json::from_str(item.get()) {
                    Ok(Content::Text { text }) => output::relay(&text)?,
                    Err(_) => output::json(&item)?,
                }
            }
        }
        if outcome.is_error == Some(true) {
            let message = format!("{} reported a failure", self.tool);
            return Err(Error::new(ErrorCode::ServerError, message, "its result says why"));
        }
        Ok(())
    }
}
