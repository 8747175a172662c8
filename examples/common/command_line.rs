//! Reads an example's arguments, and turns its result into an exit code.

use std::error::Error;
use std::process::ExitCode;

/// Calls `run` with the arguments that `parse` reads, and prints any error.
///
/// Prints `help` instead if `-h` or `--help` is given. Exits with 2 if the arguments are wrong.
pub fn run<A>(
    help: &str,
    parse: fn(&mut lexopt::Parser) -> Result<A, lexopt::Error>,
    run: fn(&A) -> Result<(), Box<dyn Error>>,
) -> ExitCode {
    let mut options = std::env::args_os().take_while(|word| word != "--");
    if options.any(|word| word == "-h" || word == "--help") {
        println!("{help}");
        return ExitCode::SUCCESS;
    }
    match parse(&mut lexopt::Parser::from_env()).map(|arguments| run(&arguments)) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("error: {error}\n\n{help}");
            ExitCode::from(2)
        }
    }
}
