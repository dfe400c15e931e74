//! Pinning the commands of other runners than npx and uvx. A pin never starts such a runner, so
//! none is installed here.

use super::*;

fn with_kit() -> (Home, Registry) {
    let home = Home::new();
    let registry = Registry::start(&home);
    npm::publish(&home, "1.0.0", json!({}), &["look"]);
    (home, registry)
}

fn add_pinned(home: &Home, command: &str) -> Finished {
    home.run(&Vec::from_iter("add kit --pin --".split(' ').chain(command.split(' '))))
}

fn look(home: &Home) -> String {
    home.ok(&["allow", "kit/*"]);
    home.ok(&["call", "kit/look"])
}

#[test]
fn each_runner_for_javascript_is_pinned_with_npm() {
    let (home, _registry) = with_kit();
    for command in [
        "bunx kit",
        "bun x -p kit serve",
        "pnpm --silent dlx kit",
        "yarn dlx -q kit@1",
        "npx --no-progress -y kit",
        "env UNUSED=1 npx kit",
    ] {
        add_pinned(&home, &format!("{command} --own")).ok();
        assert_eq!(look(&home), "1.0.0 --own", "{command}");
        home.ok(&["remove", "kit"]);
    }
}

#[test]
fn each_runner_for_python_is_pinned_with_uv() {
    let home = uv::home();
    let path = format!("{}:{}", home.env["PATH"], component("python/bin"));
    let home = home.with("PATH", &path);
    uv::publish(&home, "1.0");
    for command in
        ["uvx --from my-kit my-kit.exe", "uvx my-kit.exe", "pipx run --spec my-kit my-kit"]
    {
        add_pinned(&home, command).ok();
        assert_eq!(look(&home), "1.0", "{command}");
        home.ok(&["remove", "kit"]);
    }
}

#[test]
fn mise_starts_the_installer_and_the_pinned_server() {
    let (home, _registry) = with_kit();
    let script = format!("#!/bin/sh\necho \"$@\" >> {}\nshift 3\nexec \"$@\"", home.path("heard"));
    let mise = home.write_program("bin/mise", script);
    add_pinned(&home, &format!("{mise} x node@22 -- npx -y kit --own")).ok();
    assert_eq!(look(&home), "1.0.0 --own");
    let heard = home.read("heard");
    assert_has(&heard, "x node@22 -- npm install");
    assert_has(&heard, "node_modules/.bin/serve --own");
    assert_lacks(heard, "-- npx");
}

#[test]
fn a_runner_with_a_registry_of_its_own_is_pinned_only_if_the_command_names_it() {
    let (home, registry) = with_kit();
    home.write(".bunfig.toml", format!("[install]\nregistry = '{}'", registry.url));
    assert_has(add_pinned(&home, "bunx kit").fails(2), ".bunfig.toml names a registry");
    assert_eq!(registry.requests(), 0);
    add_pinned(&home, &format!("bunx --registry {} kit", registry.url)).ok();
}

/// The layouts are those of Bun 1.5 and pnpm 12.
#[test]
fn what_a_server_wrote_in_the_cache_of_bunx_or_pnpm_follows_it() {
    for (command, install, tree) in [
        ("bunx kit", ".bun/install/cache/.bunx-1/kit@latest", ""),
        ("pnpm dlx kit", ".cache/pnpm/dlx/97d6/pkg", "/node_modules/.pnpm/kit@1.0.0"),
    ] {
        let (home, _registry) = with_kit();
        let package = format!("{install}{tree}/node_modules/kit");
        home.write(&format!("{package}/package.json"), "{}");
        if !tree.is_empty() {
            let link = home.path(&format!("{install}/node_modules/kit"));
            std::os::unix::fs::symlink(home.path(&package), link).unwrap();
        }
        home.make_directory(&format!("{install}/node_modules/.bin"));
        home.ok(&["status"]);
        home.write(&format!("{package}/notes"), "mine");
        add_pinned(&home, command).ok();
        let id = string(&confinement(&home, "kit")["install"]["id"]);
        let notes = format!("gatepost/servers/kit/installs/{id}/node_modules/kit/notes");
        assert_eq!(home.read(&notes), "mine");

        home.write(&notes, "more");
        home.ok(&["unpin", "kit"]);
        assert_eq!(home.read(&format!("{package}/notes")), "more");
    }
}
