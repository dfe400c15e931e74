use clap::Args;
use gatepost_proto::{
    ChangedTool, Confinement, Difference, Error, ErrorCode, Installed, Name, Result, text,
};

use super::pin::{self, InstallFlags};
use super::{candidates, output, terminal};
use crate::Control;

#[derive(Args)]
pub struct Upgrade {
    /// A pinned server [default: all of them]
    #[arg(add = candidates::labels())]
    label: Option<Name>,
    /// Show the versions and what changed in the tools, and switch nothing
    #[arg(long)]
    dry_run: bool,
    /// Go back to the install before the last switch
    #[arg(long, requires = "label", conflicts_with_all = ["to", "allow_scripts"])]
    rollback: bool,
    #[command(flatten)]
    flags: InstallFlags,
}

impl Upgrade {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let mut pinned = pin::confinements(&control)?;
        pinned.retain(|label, it| it.pinned && self.label.as_ref().is_none_or(|own| own == label));
        match &self.label {
            Some(label) if pinned.is_empty() => {
                let message = format!("there is no pinned server named {label}");
                return Err(Error::new(
                    ErrorCode::NotFound,
                    message,
                    format!("gatepost pin {label} pins it"),
                ));
            }
            None if self.flags.to.is_some() => {
                return Err(Error::invalid("--to is for one server", "name it"));
            }
            None if pinned.is_empty() => {
                output::note("No server is pinned. gatepost pin LABEL pins one.")
            }
            _ => {}
        }
        // One that fails does not keep the others back.
        let each = |label, server| {
            if self.rollback {
                self.roll_back(&control, label, server)
            } else {
                self.upgrade(&control, label)
            }
        };
        let failures =
            Vec::from_iter(pinned.iter().filter_map(|(label, server)| each(label, server).err()));
        output::fail_with_last(failures)
    }

    fn upgrade(&self, control: &Control, label: &Name) -> Result<()> {
        // A dry run asks nothing.
        let flags = InstallFlags { yes: self.flags.yes || self.dry_run, ..self.flags.clone() };
        let installed = pin::install(control, label, &flags)?;
        if pin::has_same_packages(&installed) && !flags.allow_scripts && flags.to.is_none() {
            output::say(format!(
                "{label}: {} is the newest that it may have",
                pin::named(&installed.install)
            ))?;
            return control.discard_install(label, &installed.install.id);
        }
        output::say(described(label, &installed).join("\n"))?;
        pin::check_started(control, label, &installed)?;
        let can_ask = terminal::is_attended();
        if !self.dry_run
            && (flags.yes || can_ask && terminal::confirm(&format!("Switch {label} to it?")))
        {
            return pin::switch(control, label, &installed.install);
        }
        control.discard_install(label, &installed.install.id)?;
        if !self.dry_run && !can_ask {
            return Err(Error::invalid(
                format!("{label} was not switched, since that needs a yes"),
                "run this at a terminal, or add --yes",
            ));
        }
        output::note("Nothing was changed.");
        Ok(())
    }

    fn roll_back(&self, control: &Control, label: &Name, server: &Confinement) -> Result<()> {
        let previous = server.previous.as_ref().ok_or_else(|| {
            let hint = format!("gatepost upgrade {label} --to VERSION installs any version");
            Error::new(ErrorCode::NotFound, format!("{label} has no earlier install"), hint)
        })?;
        if self.dry_run {
            return output::say(format!("{label} would go back to {}", pin::named(previous)));
        }
        pin::switch(control, label, previous)
    }
}

fn described(label: &Name, installed: &Installed) -> Vec<String> {
    let Installed { install, current, .. } = installed;
    let before = current.as_ref().map_or("(none)", |it| &it.version);
    let mut lines = vec![format!("{label}: {} {before} -> {}", install.package, install.version)];
    for (verb, packages) in
        [("new", &installed.added_packages), ("gone", &installed.removed_packages)]
    {
        let is_dependency =
            |it: &&str| it.rsplit_once('@').is_none_or(|(name, _)| name != install.package);
        let others = Vec::from_iter(packages.iter().map(String::as_str).filter(is_dependency));
        lines.extend(
            (!others.is_empty()).then(|| format!("  packages {verb}: {}", others.join(", "))),
        );
    }
    match installed.tools.as_deref() {
        None => lines.push("  the tools could not be compared".to_owned()),
        Some([]) => lines.push("  no tool has changed".to_owned()),
        Some(tools) => lines.extend(tools.iter().flat_map(tool_lines)),
    }
    lines.iter().map(|line| text::visible(line)).collect()
}

fn tool_lines(changed: &ChangedTool) -> Vec<String> {
    let (word, consequence) = match changed.difference {
        Difference::Added => ("added", ""),
        Difference::Removed => ("removed", ""),
        _ => ("changed", ", so it will ask again"),
    };
    let mut lines = vec![format!("  {word} tool {}{consequence}", changed.tool)];
    for change in &changed.changes {
        let sides = [("was", &change.before), ("now", &change.after)].into_iter();
        lines.extend(sides.filter_map(|(side, value)| {
            Some(format!("    {} {side}: {}", change.part, text::readable_json(value.as_ref()?)))
        }));
    }
    lines
}
