//! Naming the program in a hook on Windows, where an agent's shell may be PowerShell, Git Bash or cmd.
//!
//! PowerShell takes a line that starts with a quote for a string, and the other two do not know its `&`.
//! So the quotes go around single names inside the path, as in `C:/Users/"Ann Lee"/gatepost.exe`.

use gatepost_proto::{Error, Result};
use serde_json::{Value, json};

/// One of the shells expands each of these between double quotes, or takes it for their end.
const UNQUOTABLE: [char; 8] = ['"', '$', '`', '%', '!', '\u{201c}', '\u{201d}', '\u{201e}'];

/// How an agent takes a program whose path is not plain.
#[derive(Debug, Clone, Copy)]
pub enum WindowsForm {
    /// In a line for its shell.
    Quoted,
    /// The same, with PowerShell named, since it garbles the quotes that it passes to cmd.
    QuotedForPowerShell,
    /// With a list `args`, and no shell.
    WithArguments,
}

impl WindowsForm {
    /// The members of a hook that say what it runs. Every version of every agent reads a plain line.
    pub fn hook(self, program: &str, arguments: &str) -> Result<Value> {
        let needs_quotes = !program.split(['/', '\\']).all(is_plain);
        Ok(match self {
            Self::WithArguments if needs_quotes => {
                let arguments = Vec::from_iter(arguments.split(' '));
                json!({ "type": "command", "command": program, "args": arguments })
            }
            Self::QuotedForPowerShell if needs_quotes => {
                json!({ "type": "command", "command": line(program, arguments)?, "shell": "powershell" })
            }
            _ => json!({ "type": "command", "command": line(program, arguments)? }),
        })
    }
}

pub fn line(program: &str, arguments: &str) -> Result<String> {
    if let Some(sign) = program.chars().find(|c| UNQUOTABLE.contains(c)) {
        let message = format!("a hook cannot name {program}, since a shell would read its {sign}");
        return Err(Error::invalid(message, "install Gatepost under a path without that sign"));
    }
    let quoted = |name: &str| if is_plain(name) { name.to_owned() } else { format!("\"{name}\"") };
    let names = Vec::from_iter(program.split(['/', '\\']).map(quoted));
    Ok(format!("{} {arguments}", names.join("/")))
}

fn is_plain(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c))
}

#[cfg(test)]
mod tests {
    use super::{WindowsForm::*, *};

    #[test]
    fn a_plain_path_has_the_same_line_in_every_form() {
        for form in [Quoted, QuotedForPowerShell, WithArguments] {
            let hook = form.hook(r"C:\bin\gatepost.exe", "hook a").unwrap();
            assert_eq!(hook, json!({ "type": "command", "command": "C:/bin/gatepost.exe hook a" }));
        }
    }

    #[test]
    fn a_name_with_a_space_is_quoted_inside_the_path_or_needs_no_shell() {
        let program = r"C:\Users\Ann O'Lee (2)\gatepost.exe";
        let line = r#"C:/Users/"Ann O'Lee (2)"/gatepost.exe hook a"#;
        let hook = |form: WindowsForm| form.hook(program, "hook a").unwrap();
        assert_eq!(hook(Quoted), json!({ "type": "command", "command": line }));
        assert_eq!(
            hook(QuotedForPowerShell),
            json!({ "type": "command", "command": line, "shell": "powershell" })
        );
        assert_eq!(
            hook(WithArguments),
            json!({ "type": "command", "command": program, "args": ["hook", "a"] })
        );
    }

    #[test]
    fn what_a_shell_would_expand_never_reaches_one() {
        for program in [r"C:\$(a)\g.exe", r"C:\%a%\g.exe", "C:\\a\u{201d} b\\g.exe"] {
            assert!(Quoted.hook(program, "hook a").is_err(), "{program}");
            assert_eq!(WithArguments.hook(program, "hook a").unwrap()["command"], program);
        }
    }
}
