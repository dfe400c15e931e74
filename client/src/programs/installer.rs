//! Telling from a program's path what installed it, and so what removes it.

use std::path::Path;

/// A directory on the way to the program, and the command for it. The first that matches counts.
const COMMANDS: [(&[&str], &str); 9] = [
    (&[".pnpm"], "pnpm remove --global gatepost"),
    (&[".bun"], "bun remove --global gatepost"),
    (&["yarn", "global"], "yarn global remove gatepost"),
    (&["node_modules", "gatepost"], "npm uninstall --global gatepost"),
    (&["tools", "gatepost"], "uv tool uninstall gatepost"),
    (&["venvs", "gatepost"], "pipx uninstall gatepost"),
    (&["Cellar", "gatepost"], "brew uninstall gatepost"),
    (&[".cargo", "bin"], "cargo uninstall gatepost"),
    (&["/", "usr", "bin"], "sudo apt remove gatepost"),
];

/// `program` has no link in it.
pub fn removal_command(program: &Path) -> Option<&'static str> {
    let names = Vec::from_iter(program.iter());
    let is_on_the_way = |part: &[&str]| names.windows(part.len()).any(|window| window == part);
    COMMANDS.iter().find(|(part, _)| is_on_the_way(part)).map(|(_, command)| *command)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn each_installer_is_known_by_its_directories_and_an_archive_by_none() {
        for (directory, installer) in [
            ("/usr/lib/node_modules/gatepost/node_modules/gatepost-linux-x64", Some("npm")),
            ("/h/pnpm/global/5/.pnpm/gatepost@1/node_modules/gatepost", Some("pnpm")),
            ("/h/.local/share/uv/tools/gatepost", Some("uv")),
            ("/h/.local/pipx/venvs/gatepost", Some("pipx")),
            ("/opt/homebrew/Cellar/gatepost/0.4.0", Some("brew")),
            ("/h/.cargo", Some("cargo")),
            ("/usr", Some("sudo")),
            ("/h/usr", None),
            ("/h/.local", None),
        ] {
            let command = removal_command(&Path::new(directory).join("bin/gatepost"));
            assert_eq!(command.and_then(|it| it.split(' ').next()), installer, "{directory}");
        }
    }
}
