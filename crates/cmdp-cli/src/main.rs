//! The `cmdp` command.

use std::{env, process::ExitCode};

fn main() -> ExitCode {
    cmdp_cli::main(env::args_os()).into()
}
