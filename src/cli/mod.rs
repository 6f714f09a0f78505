//! The command line: one file for each command, and a few for what commands share.

mod access;
mod agentsmd_file;
mod approvals;
mod arguments;
mod call;
mod cancel;
mod check;
mod chosen;
mod client_config;
mod completions;
mod config_schema;
mod console;
mod explain;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod generate_agentsmd;
mod generate_mcp;
mod import;
mod init;
mod kernel;
mod list_commands;
mod lock;
mod log;
mod logging;
mod login;
mod notes;
mod operating;
mod output;
mod piping;
mod progress;
mod questions;
mod run;
mod screen;
mod selection;
mod serve;
mod status;
mod sync;
mod table;
mod token;
mod tools;
mod trust;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::Builder;

use self::output::EXIT_UNUSABLE;
use crate::backends::builtin;
use crate::executor::{native, os};

/// A role-filtered MCP gateway: each call runs in a fresh process, under its caller's role.
#[derive(Parser)]
#[command(name = "rappmcp", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How log lines are written to standard error
    #[arg(long, global = true, default_value = "text")]
    log_format: logging::Format,
}

#[derive(Subcommand)]
enum Command {
    /// Serve tools over MCP
    Serve(serve::Serve),
    /// List a role's tools, and what was skipped and why
    Tools(tools::Tools),
    /// Call one tool, under the same policy as a client's call
    Call(call::Call),
    /// Run any command under a role's sandbox, variables and secrets
    Run(run::Run),
    /// Say whether a call would be allowed, why, and under which limits
    Explain(explain::Explain),
    /// Show which role has which tool, or who has gained what
    Access(access::Access),
    /// Show what was called and what was refused, from the audit trail
    Log(log::Log),
    /// Show what a gateway runs, and how its servers are
    Status(status::Status),
    /// Stop a call that waits or runs
    Cancel(cancel::Cancel),
    /// List the calls that wait for an approver, or decide on one
    Approvals(approvals::Approvals),
    /// Serve a page for this machine's calls, approvals and audit trail
    Console(console::Console),
    /// Print the settings that add a role to an MCP client
    ClientConfig(client_config::ClientConfig),
    /// Write a first rappmcp.toml here
    Init(init::Init),
    /// Turn an MCP client's list of servers into a role that has them
    Import(import::Import),
    /// Sign in to a server with OAuth
    Login(login::Login),
    /// Delete a sign-in, and ask its provider to revoke it
    Logout(login::SignIn),
    /// Trust the rappmcp.toml that is found here, as it is now
    Trust(trust::Trust),
    /// Load every role, and report every problem with its file, line and fix
    Check(check::Check),
    /// Install the packages that folders and PEP 723 headers ask for, with uv
    Sync(sync::Sync),
    /// Record every tool, Python file and installed package in rappmcp.lock
    Lock(lock::Lock),
    /// Make keys, and issue, inspect and revoke tokens or subjects
    #[command(subcommand)]
    Token(token::Token),
    /// Show which base class agents get, or fetch the pinned one
    Kernel(kernel::Kernel),
    /// List the commands of an AGENTS.md that become tools
    ListCommands(list_commands::ListCommands),
    /// Write a Python MCP server for the commands of an AGENTS.md
    GenerateMcp(generate_mcp::GenerateMcp),
    /// Write an AGENTS.md section for a list of MCP tools
    GenerateAgentsmd(generate_agentsmd::GenerateAgentsmd),
    /// Print the JSON Schema of the config, for editors
    ConfigSchema,
    /// Print a shell's completion script
    Completions(completions::Completions),
}

pub(crate) fn main() -> ExitCode {
    // Helper processes start often, and need none of what follows.
    match std::env::args_os().nth(1).unwrap_or_default().to_str() {
        Some(os::KEEPER_COMMAND) => return os::run_keeper(),
        Some(native::COMMAND) => return builtin::serve(),
        Some(os::DISCARD_COMMAND) => {
            return io::copy(&mut io::stdin(), &mut io::sink())
                .map_or(ExitCode::FAILURE, |_| ExitCode::SUCCESS);
        }
        _ => {}
    }
    let Cli { command, log_format } = Cli::parse();
    let log = logging::start(
        log_format,
        if matches!(command, Command::Serve(_)) { logging::SERVING } else { logging::ONE_SHOT },
    );
    let outcome = match command {
        Command::Serve(serve) if serve.http.is_some() => host(serve.run()),
        Command::Serve(serve) => block_on(serve.run()),
        Command::Tools(tools) => block_on(tools.run()),
        Command::Call(call) => block_on(call.run()),
        Command::Run(run) => match block_on(run.run()) {
            Ok(exit) => {
                drop(log);
                return exit();
            }
            Err(error) => Err(error),
        },
        Command::Check(check) => block_on(check.run()),
        Command::Explain(explain) => block_on(explain.run()),
        Command::Access(access) => block_on(access.run()),
        Command::Log(log) => log.run(),
        Command::Status(status) => block_on(status.run()),
        Command::Cancel(cancel) => block_on(cancel.run()),
        Command::Approvals(approvals) => block_on(approvals.run()),
        Command::Console(console) => block_on(console.run()),
        Command::ClientConfig(client_config) => block_on(client_config.run()),
        Command::Sync(sync) => block_on(sync.run()),
        Command::Lock(lock) => block_on(lock.run()),
        Command::Token(token) => block_on(token.run()),
        Command::Init(init) => init.run(),
        Command::Import(import) => import.run(),
        Command::Login(login) => block_on(login.run()),
        Command::Logout(sign_in) => block_on(sign_in.log_out()),
        Command::Kernel(kernel) => block_on(kernel.run()),
        Command::ListCommands(list) => list.run(),
        Command::GenerateMcp(generate) => generate.run(),
        Command::GenerateAgentsmd(generate) => generate.run(),
        Command::ConfigSchema => config_schema::run(),
        Command::Completions(completions) => completions.run(Cli::command()),
        Command::Trust(trust) => trust.run(),
    };
    drop(log);
    outcome.unwrap_or_else(|error| {
        eprintln!("rappmcp: {error:#}");
        ExitCode::from(EXIT_UNUSABLE)
    })
}

/// One thread: the work is in other processes, and waking a second costs a call more than it saves.
fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    run_on(Builder::new_current_thread(), command)
}

/// A thread for each core, in a process that must not keep the memory of its busiest hour.
fn host<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    crate::sys::os::bound_heaps();
    let mut runtime = Builder::new_multi_thread();
    runtime.thread_keep_alive(crate::sys::os::IDLE_THREAD);
    run_on(runtime, async {
        tokio::spawn(crate::sys::workload::release_memory_regularly());
        command.await
    })
}

fn run_on<T>(
    mut runtime: Builder,
    command: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    let runtime = runtime.enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A read of standard input may still be blocked.
    runtime.shutdown_background();
    outcome
}
