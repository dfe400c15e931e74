fn main() -> std::process::ExitCode {
    gatepost_daemon::main()
}
