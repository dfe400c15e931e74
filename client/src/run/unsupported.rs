//! macOS and Windows, where Gatepost has no sandbox. A command runs without one only if the person says so.

use std::{fs::File, net::TcpListener};

use gatepost_proto::{Error, ErrorCode, Result, entry::Start};

use super::Ending;

pub enum Supervisor {}

impl Supervisor {
    pub fn new() -> Result<Self> {
        let message =
            "the command was not started, since Gatepost can enforce a sandbox only on Linux";
        let hint = "run it on Linux, as under WSL 2, or add --no-sandbox to give it its profile and \
                    credentials and confine nothing";
        Err(Error::new(ErrorCode::InvalidConfig, message, hint))
    }

    pub fn run(
        &mut self,
        _: &[String],
        _: Start,
        _: &File,
        _: Vec<TcpListener>,
        _: impl FnOnce() -> Error,
        _: fn(&str),
    ) -> Result<Ending> {
        match *self {}
    }

    pub fn pass_on(&self, _: i32) {
        match *self {}
    }
}
