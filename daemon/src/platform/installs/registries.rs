//! Reading the person's registry settings, to say why a package cannot be had.

use std::path::PathBuf;

use gatepost_proto::Result;

use crate::domain::{Package, Runner};
use crate::platform::{files, process::Launch};

/// A variable that an `.npmrc` of this launch uses and that the launch lacks, with that file.
pub fn lacking_variable(package: &Package, launch: &Launch) -> Option<(PathBuf, String)> {
    let given = package.options.windows(2).rfind(|pair| pair[0] == "--userconfig");
    let users = given.map(|pair| launch.directory().join(&pair[1]));
    let users = users.or_else(|| launch.path_in("npm_config_userconfig"));
    let users = users.or_else(|| Some(launch.home()?.join(".npmrc")));
    let is_set = |name: &str| {
        let assigns = |word: &String| word.split_once('=').is_some_and(|(own, _)| own == name);
        launch.variables().any(|(own, _)| own == name)
            || package.wrapper.iter().flatten().any(assigns)
    };
    [launch.directory().join(".npmrc")].into_iter().chain(users).find_map(|file| {
        let text = files::read_text(&file).ok()?;
        let name = variables_in(&text).find(|name| !is_set(name))?.to_owned();
        Some((file, name))
    })
}

/// npm takes `${NAME?}` for a variable that may be missing, so that form is passed over.
fn variables_in(npmrc: &str) -> impl Iterator<Item = &str> {
    let references = settings_in(npmrc).flat_map(|line| line.split("${").skip(1));
    let names = references.filter_map(|rest| Some(rest.split_once('}')?.0));
    names.filter(|name| {
        (1..=64).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

fn settings_in(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']))
}

/// npm and uv do not read another runner's settings. They would look for a private package in the
/// public registry, where a stranger may have one of the same name.
pub fn check_installer_knows_registry(package: &Package, launch: &Launch) -> Result<()> {
    let (variables, names): (&[&str], &[&str]) = match package.runner {
        Runner::Npx | Runner::NpmExec | Runner::Uv => return Ok(()),
        Runner::Bun => (&["BUN_CONFIG_REGISTRY"], &[".bunfig.toml"]),
        Runner::Pnpm => {
            (&["PNPM_CONFIG_REGISTRY"], &["pnpm/rc", "pnpm/config.yaml", "pnpm/auth.ini"])
        }
        Runner::Yarn => (&["YARN_NPM_REGISTRY_SERVER"], &[".yarnrc.yml"]),
        Runner::Pipx => (&["PIP_INDEX_URL"], &["pip/pip.conf", ".pip/pip.conf", "pip/pip.ini"]),
    };
    if package.options.iter().any(|it| ["--registry", "--index-url", "-i"].contains(&&**it)) {
        return Ok(());
    }
    let in_home = ["", ".config", "Library/Preferences", "Library/Application Support"];
    let in_home = in_home.into_iter().filter_map(|name| Some(launch.home()?.join(name)));
    let moved = ["XDG_CONFIG_HOME", "APPDATA"].into_iter().filter_map(|name| launch.path_in(name));
    let mut candidates =
        in_home.chain(moved).flat_map(|it| names.iter().map(move |name| it.join(name)));
    let names_registry = |line: &str| {
        let line = line.to_ascii_lowercase();
        ["registr", "scopes", "index-url", "index_url"].iter().any(|word| line.contains(word))
    };
    let file = candidates.find(|file| {
        files::read_text(file).is_ok_and(|text| settings_in(&text).any(names_registry))
    });
    let variable = variables.iter().find(|name| launch.path_in(name).is_some());
    let source = file.map(|it| it.display().to_string()).or(variable.map(|it| (*it).to_owned()));
    let installer = package.installer.program();
    let runner = if package.runner == Runner::Pipx { "uvx --index-url" } else { "npx --registry" };
    source.map_or(Ok(()), |source| {
        Err(error!(
            InvalidRequest,
            "it cannot be pinned, since {source} names a registry that {installer} would not use",
            "name that registry in its command, as in {runner} URL"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_variables_that_npm_needs_are_found() {
        let npmrc = "; ${OLD}\n//a/:_authToken=${TOKEN}\nproxy=${MAYBE?}\nx=${a b}${LAST}${open";
        assert_eq!(Vec::from_iter(variables_in(npmrc)), ["TOKEN", "LAST"]);
    }
}
