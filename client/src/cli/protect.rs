use clap::{Args, ValueHint};
use gatepost_proto::{Effect, Name, NewRule, Result};

use super::{
    host_rules, output,
    rules::{self, Scope},
};
use crate::{Control, api::workspace};

#[derive(Args)]
pub struct Protect {
    /// A file, a directory or a glob; a name or glob without a slash holds in every project
    #[arg(value_name = "PATH-OR-GLOB", required = true, value_hint = ValueHint::AnyPath)]
    paths: Vec<String>,
    /// Refuse only changes, and let the files be read
    #[arg(long)]
    writes: bool,
    #[command(flatten)]
    scope: Scope,
    /// What the model is told when the rule stops its call
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

impl Protect {
    /// A path that is refused does not keep the others from being protected.
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let mut made = Vec::new();
        let mut failures = Vec::new();
        for path in &self.paths {
            let request = NewRule::new(Effect::Protect, Name::host(), path)
                .with_workspace(workspace())
                .with_writes_only(self.writes)
                .with_reason(self.reason.clone());
            match control.make_rule(&self.scope.limit(request)) {
                Ok(rule) => made.push(rule),
                Err(error) => failures.push(error),
            }
        }
        if !made.is_empty() {
            rules::print(&made)?;
            failures.extend(host_rules::note_as_own(&made).err());
            failures.extend(host_rules::enforce(&made).err());
        }
        output::fail_with_last(failures)
    }
}
