fn main() -> std::process::ExitCode {
    gatepost_client::main()
}
