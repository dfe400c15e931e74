//! The person's toolchains in a run's sandbox.

use std::process::Command;

use super::*;

fn before_path(home: Home, directories: &[&str]) -> Home {
    let own = String::from_iter(directories.iter().map(|it| format!("{}:", home.path(it))));
    let path = format!("{own}{}", home.env["PATH"]);
    home.with("PATH", &path)
}

/// Links the files of a directory into another, or copies them if that is on another disk.
fn mirror(from: &str, to: &str) -> String {
    format!("mkdir -p {to}; cp -al {from} {to} 2>/dev/null || cp -a {from} {to}")
}

#[test]
fn the_path_brings_programs_and_neither_documents_nor_the_home() {
    let home = before_path(with_project(Home::new()), &["", "Documents", "bin", ".local/bin"]);
    let programs = ["top", "Documents/tidy", "bin/own", ".local/share/pipx/venvs/kit/bin/kit"];
    for program in programs {
        home.write(program, "#!/bin/sh\necho ran\n");
        outside(&home, &format!("chmod +x ../{program}"));
    }
    for document in ["diary", "Documents/letter", "bin/notes", ".local/share/keyrings/login"] {
        home.write(document, "hush");
    }
    home.make_directory(".local/bin");
    outside(
        &home,
        "cd ..; chmod +x Documents/letter; ln -s ~/diary ~/.local/share/pipx/venvs/kit/bin/kit .local/bin",
    );
    let script = "top; tidy; own; kit; grep -Rsl hush ~ || true; if touch ~/bin/own 2>/dev/null; then exit 1; fi";
    assert_eq!(quietly_inside(&home, script), ["ran"; 4].join("\n"));
}

#[test]
fn cargo_builds_through_rustup_in_the_home_without_its_credentials_and_keeps_its_cache() {
    let sysroot = Running::start(Command::new("rustc").args(["--print", "sysroot"])).finish().ok();
    let mut home = before_path(with_project(Home::new()), &[".cargo/bin"]);
    home.write(".cargo/credentials.toml", "[registry]\ntoken = 'hush'\n");
    home.write(".rustup/settings.toml", "version = '12'\ndefault_toolchain = 'own'\n");
    let rustup = Running::start(Command::new("sh").args(["-c", "command -v rustup"])).finish().ok();
    let toolchain = mirror(&format!("{sysroot}/bin {sysroot}/lib"), "~/.rustup/toolchains/own");
    let proxies = mirror(&format!("$(realpath {rustup})"), "~/.cargo/bin");
    outside(
        &home,
        &format!("{toolchain}; {proxies}; cd ~/.cargo/bin; ln -s rustup cargo; ln -s rustup rustc"),
    );
    home.write("project/Cargo.toml", "[package]\nname = 'kit'\nedition = '2021'\n");
    home.write("project/src/main.rs", "fn main() { println!(\"built\") }");
    let script =
        "cargo run -q; test ! -e ~/.cargo/credentials.toml; ls ~/.cargo/.package-cache | wc -l";
    assert_eq!(quietly_inside(&home, script), "built\n1");
    assert!(!home.has(".cargo/.package-cache"));

    outside(&home, "mv ~/.rustup ~/rust");
    for (name, directory) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", "rust")] {
        home.env.insert(name.into(), home.path(directory));
    }
    assert_eq!(
        quietly_inside(&home, &format!("test -e ~/.cargo/.package-cache; {script}")),
        "built\n1"
    );
}

#[test]
fn npm_installs_with_the_node_of_nvm_and_without_its_tokens() {
    let prefix = ".nvm/versions/node/v24";
    let home = before_path(with_project(Home::new()), &[&format!("{prefix}/bin")]);
    let node = component("node");
    outside(&home, &mirror(&format!("{node}/bin {node}/lib"), &format!("~/{prefix}")));
    for file in [".npmrc", &format!("{prefix}/etc/npmrc")] {
        home.write(file, "//example.com/:_authToken=hush\n");
    }
    home.merge("project/kit/package.json", json!({ "name": "kit", "version": "1.0.0" }));
    home.merge("project/package.json", json!({ "dependencies": { "kit": "file:kit" } }));
    let script = format!(
        "npm install --silent --offline --no-update-notifier --install-links; command -v node; grep -s hush ~/.npmrc ~/{prefix}/etc/npmrc || ls -d ~/.npm"
    );
    let expected = [format!("{prefix}/bin/node"), ".npm".into()].map(|it| home.path(&it));
    assert_eq!(quietly_inside(&home, &script), expected.join("\n"));
    assert!(home.has("project/node_modules/kit/package.json") && !home.has(".npm"));
}

#[test]
fn uv_syncs_from_the_homes_own_bin() {
    let home = before_path(with_project(Home::new()), &[".local/bin"]);
    outside(&home, &mirror(&component("python/bin/uv"), "~/.local/bin"));
    home.write(".local/share/uv/credentials/credentials.toml", "hush");
    home.write(
        "project/pyproject.toml",
        "[project]\nname = 'kit'\nversion = '1'\nrequires-python = '>=3'\n",
    );
    quietly_inside(
        &home,
        "uv sync -q --offline; test ! -e ~/.local/share/uv/credentials; test -d ~/.cache/uv",
    );
    assert_eq!(outside(&home, ".venv/bin/python -c 'print(1)'"), "1");
}

#[test]
fn debians_java_and_chromium_find_their_settings() {
    let home = with_project(Home::new());
    let source = "class A { public static void main(String[] a) throws Exception {
        System.out.print(java.security.MessageDigest.getInstance(\"SHA-256\").getDigestLength()); } }";
    home.write("project/A.java", source);
    assert_eq!(quietly_inside(&home, "java A.java"), "32");
    assert_has(quietly_inside(&home, "chromium --version"), "Chromium");
}
