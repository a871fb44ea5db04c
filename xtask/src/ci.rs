//! Every check but the tests: formatting, lints, rustdoc, and the docs' commands and examples.

use std::{
    env, fs,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::workspace::{cargo, execute, root, target_directory};

pub(crate) fn run() -> Result<()> {
    execute(cargo().args(["fmt", "--all", "--check"]))?;
    execute(cargo().args([
        "clippy",
        "--workspace",
        "--all-targets",
        "--all-features",
        "--locked",
        "--",
        "-D",
        "warnings",
    ]))?;
    execute(
        cargo()
            .args(["doc", "--workspace", "--no-deps", "--lib", "--locked"])
            .env("RUSTDOCFLAGS", "-D warnings"),
    )?;
    let package = ["crates/cmdp-py/python", "crates/cmdp-py/tests"];
    execute(
        Command::new("ruff").args(["check", "xtask", "docs"]).args(package).current_dir(root()),
    )?;
    execute(Command::new("ruff").args(["format", "--check"]).args(package).current_dir(root()))?;
    execute(
        Command::new("mypy")
            .args(["--strict", "--ignore-missing-imports", "xtask", "docs"])
            .args(package)
            .current_dir(root()),
    )?;
    // Built as the tests are built, they share their work with those.
    execute(cargo().args(["build", "--workspace", "--bins", "--examples", "--locked"]))?;
    run_documented_commands()?;
    run_examples()
}

fn run_examples() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    for package in fs::read_dir(root().join("crates"))? {
        let folder = package?.path().join("examples");
        for source in if folder.is_dir() { files(&folder)? } else { Vec::new() } {
            let name = source.file_stem().context("a file has a name")?;
            let program = target_directory().join("debug/examples").join(name);
            execute(Command::new(program).current_dir(&scratch).stdout(Stdio::null()))?;
        }
    }
    Ok(())
}

/// Runs each page's `sh` blocks that call `cmdp`, in order, beside a copy of the example files.
fn run_documented_commands() -> Result<()> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(
        [target_directory().join("debug")].into_iter().chain(env::split_paths(&inherited)),
    )?;
    let mut pages = vec![root().join("README.md")];
    for folder in ["docs", "docs/algorithms"] {
        pages.extend(
            files(&root().join(folder))?
                .into_iter()
                .filter(|file| file.extension().is_some_and(|e| e == "md")),
        );
    }
    for page in pages {
        let scratch = tempfile::tempdir()?;
        let examples = scratch.path().join("docs/examples");
        fs::create_dir_all(&examples)?;
        for file in files(&root().join("docs/examples"))? {
            fs::copy(&file, examples.join(file.file_name().context("a file has a name")?))?;
        }
        for script in scripts(&fs::read_to_string(&page)?) {
            let output = Command::new("bash")
                .args(["-ec", script])
                .env("PATH", &path)
                .current_dir(&scratch)
                .output()?;
            ensure!(
                output.status.success(),
                "{} failed at\n{script}{}",
                page.display(),
                String::from_utf8_lossy(&output.stderr)
            );
        }
        eprintln!("ran the commands of {}", page.display());
    }
    Ok(())
}

fn files(folder: &Path) -> Result<Vec<std::path::PathBuf>> {
    let mut files =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.is_file());
    files.sort();
    Ok(files)
}

/// The `sh` blocks that call `cmdp`. One that also calls cargo is about installing, and is left out.
fn scripts(page: &str) -> impl Iterator<Item = &str> {
    let calls = |script: &str, program| script.lines().any(|line| line.starts_with(program));
    (page.split("```sh\n").skip(1))
        .filter_map(|rest| Some(rest.split_once("```")?.0))
        .filter(move |script| calls(script, "cmdp ") && !calls(script, "cargo "))
}

#[test]
fn only_blocks_that_call_cmdp_are_run() {
    let page = "```sh\ncargo install x\ncmdp list\n```\n```text\ncmdp slow\n```\n```sh\ncmdp a \\\n  b\n```\n```sh\nls\n```";
    assert_eq!(scripts(page).collect::<Vec<_>>(), ["cmdp a \\\n  b\n"]);
}
