//! Links the two programs so that they start quickly.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

const CODE_ORDER: &str = "src/bin/gatepost.ld";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed={CODE_ORDER}");
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    // Zig links an unwinder of its own, and has no such library.
    if variable("CARGO_CFG_TARGET_ENV") == "gnu" && !variable("RUSTC_LINKER").contains("zigcc") {
        // This is what `-static-libgcc` does, which has no effect since rustc names `gcc_s` itself.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
    }
    let order = format!("-T{}/{CODE_ORDER}", variable("CARGO_MANIFEST_DIR"));
    if linker_takes(&order) {
        println!("cargo::rustc-link-arg-bin=gatepost={order}");
    }
}

/// Some linkers, such as mold and gold, refuse a script that adds to their own layout.
fn linker_takes(argument: &str) -> bool {
    let source = PathBuf::from(variable("OUT_DIR")).join("empty.rs");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).args(["--out-dir", &variable("OUT_DIR"), "--target", &variable("TARGET")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|it| !it.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={argument}")).stderr(Stdio::null());
    fs::write(&source, "fn main() {}").and_then(|()| rustc.status()).is_ok_and(|it| it.success())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
