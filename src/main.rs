fn main() -> std::process::ExitCode {
    rappmcp::main()
}
