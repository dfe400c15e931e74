//! A refusal reaches a client that is still writing.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
};

use crate::harness::*;

#[test]
fn a_body_that_follows_its_refusal_is_taken_and_the_connection_goes_on() {
    let home = Home::new();
    home.ok(&["daemon", "start"]);
    for socket in [home.socket_of("default"), home.path("gatepost/run/control.sock")] {
        let mut stream = UnixStream::connect(socket).unwrap();
        let mut answers = BufReader::new(stream.try_clone().unwrap()).lines();
        let mut next_status =
            || answers.find_map(|line| Some(line.unwrap().split_once("HTTP/1.1 ")?.1.to_owned()));
        for (ask, status) in
            [("PUT /v1/consents", "405 Method Not Allowed"), ("POST /v1/absent", "404 Not Found")]
        {
            write!(stream, "{ask} HTTP/1.1\r\ncontent-length: 1000000\r\n\r\n").unwrap();
            assert_eq!(next_status().unwrap(), status);
            stream.write_all(&vec![b' '; 1_000_000]).unwrap();
        }
    }
}
