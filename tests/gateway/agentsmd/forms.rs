//! The ways in which an AGENTS.md writes a command, and what becomes of each.

use rappmcp::agentsmd::{Command, Extraction, Options, Step, extract, parse};

/// Markdown, then its tools as `name: [cwd] K=v arg,arg && ...` and its skips as `line reason`.
type Form = (&'static str, &'static [&'static str]);

#[rustfmt::skip]
const FORMS: [Form; 26] = [
    ("## Test\n```sh\npytest -q\n```", &["test: pytest,-q"]),
    ("## Test\n```sh\npytest -q\nruff check .\n```", &["test: pytest,-q", "ruff_check: ruff,check,."]),
    ("```sh\nmake docs  # Render the manual\n```", &["docs: make,docs"]),
    ("```sh\n# Quick pass\njust smoke\n```", &["smoke: just,smoke"]),
    ("1. Then:\n   ~~~bash\n   ./gradlew check\n   ~~~", &["check: ./gradlew,check"]),
    ("```console\n$ cargo doc\nmake sure it built\n```", &["cargo_doc: cargo,doc"]),
    ("```sh\ncargo clippy \\\n  --workspace\n```", &["cargo_clippy: cargo,clippy,--workspace"]),
    ("## Notes\n- Types: `bun run\n  typecheck`", &["typecheck: bun,run,typecheck"]),
    ("| Cmd | Why |\n|-|-|\n| `task gen` | Mocks |", &["gen: task,gen"]),
    ("```sh\nmake gen && make lint\n```", &["gen_lint: make,gen && make,lint"]),
    ("```sh\ncd web && npm test\n```", &["web_test: [web] npm,test"]),
    ("```sh\nCI=1 pnpm e2e\n```", &["e2e: CI=1 pnpm,e2e"]),
    ("```sh\ngo test ./... -run \"A|B #1\"\n```", &["go_test: go,test,./...,-run,A|B #1"]),
    ("```sh\ngo vet $(go list) | tee x\nruff check *.py\nbash -c \"make a\"\n```", &["2 needs_shell", "3 needs_shell", "4 needs_shell"]),
    ("```sh\ncargo test -p <crate>\npytest path/to/x.py\nmake [target]\n```", &["2 placeholder", "3 placeholder", "4 placeholder"]),
    ("Never run `make all`.\n```sh\nmake all\n```", &["1 forbidden", "3 forbidden"]),
    ("Use `just t` instead of `tox -q` or `nox -R`.", &["t: just,t", "1 forbidden", "1 forbidden"]),
    ("Don't commit until `make lint` passes.", &["lint: make,lint"]),
    ("Do not call `cargo test` directly.\n```sh\ncargo test --all\n```", &["1 forbidden", "3 forbidden"]),
    ("```sh\nmake soak  # do not run\n# WRONG\nmake old\n```", &["2 forbidden", "4 forbidden"]),
    ("```sh\nnpm run site:dev\ntsc --watch\ndocker compose up\n```", &["2 long_running", "3 long_running", "4 long_running"]),
    ("```sh\ncargo dev codegen\nmake install-dev\ndocker compose up -d\n```", &["cargo_dev_codegen: cargo,dev,codegen", "install_dev: make,install-dev", "docker_compose_up: docker,compose,up,-d"]),
    ("```sh\ncargo publish\nPATH=x make a\ncd ../b && make c\n```", &["2 risky", "3 risky", "4 outside_root"]),
    ("## Build\nSee `go.mod`, `node:fs`, `cargo`, `uv run`.", &["2 incomplete"]),
    ("```go\ngo worker()\n```\n<!-- `make x` -->", &[]),
    ("Run `make fmt`.\n\nAgain: `make  fmt`.", &["fmt: make,fmt"]),
];

#[rustfmt::skip]
const VARIATIONS: &[Form] = &[
    // Blocks
    ("Text\n\n    make a\n    make <b>\n\n```\nmake c", &["a: make,a", "c: make,c", "4 placeholder"]),
    ("```sh\ncd web\nexport A='b c'\nnpm test\ncd ..\nmake x\n```\n```\nmake y\n```", &["web_test: [web] A=b c npm,test", "x: A=b c make,x", "y: make,y"]),
    ("```sh\ncd $DIR\nmake a\n```\n```\ncd /tmp\nmake b\n```\n```\ncd <app>\nmake c\n```", &["3 needs_shell", "7 outside_root", "11 placeholder"]),
    ("```sh\nfor x in a b; do\n  make a\ndone\n```\n```\ncat <<END\nmake b\nEND\n```", &["3 needs_shell", "7 needs_shell", "8 needs_shell"]),
    ("```sh\npython -c \"\nmake a\n\"\nmake b &&\n  make c\n```", &["b_c: make,b && make,c", "2 needs_shell", "3 needs_shell"]),
    ("```sh\n# Bad\nmake a\nmake b\n# Good\nmake c\n```", &["c: make,c", "3 forbidden", "4 forbidden"]),
    ("```sh\nDB=test\nmake a\nexport DB\nmake seed-db\nDB=other\nmake b\n```", &["a: make,a", "seed_db: DB=test make,seed-db", "b: DB=other make,b"]),
    ("```sh\nexport A=1\nmake b\nunset A\nmake a\n```\n```\nmake c\n```", &["b: A=1 make,b", "c: make,c", "5 needs_shell"]),
    ("```sh\nsource .env\nmake a\n```\n```\n. ./env.sh && make b\nmake c\n```", &["3 needs_shell", "6 needs_shell", "7 needs_shell"]),
    ("```sh\nsource .venv/bin/activate\nmake a\n. venv/Scripts/activate\nmake b\n```", &["a: make,a", "b: make,b"]),
    ("```sh\nset -a\nA=1\nmake a\n```\n```\nexport -n A\nmake b\n```", &["4 needs_shell", "8 needs_shell"]),
    // Words
    ("`./gradlew publishToSonatype` `npm unpublish` `twine upload` `uvx twine upload` `make db-drop`", &["1 risky", "1 risky", "1 risky", "1 risky", "1 risky"]),
    ("`./gradlew assembleRelease` `make dropdown` `./gradlew closeAndRelease`", &["assemblerelease: ./gradlew,assembleRelease", "dropdown: make,dropdown", "1 risky"]),
    ("`pip install -e \".[dev]\"` `make a='$B'` `make \"$B\"` `make {a,b}` `make ~/a`", &["pip_install_dev: pip,install,-e,.[dev]", "make: make,a=$B", "1 needs_shell", "1 needs_shell", "1 needs_shell"]),
    ("`make a && rm b` `git status` `./../x.sh` `uv run bash -ec x` `pytest -k`", &["1 unknown_program", "1 unknown_program", "1 outside_root", "1 needs_shell", "1 incomplete"]),
    ("`cargo build --release` `cargo test login` `./scripts/release.sh`", &["cargo_build: cargo,build,--release", "cargo_test_login: cargo,test,login", "1 risky"]),
    ("`pnpm --filter server test` `pnpm --filter web dev`", &["test: pnpm,--filter,server,test", "1 long_running"]),
    ("We like `tox`. Run `pytest`.", &["pytest: pytest"]),
    ("`cargo update --precise` `pnpm patch` `node --test` `make -k` `make -k deploy`", &["node: node,--test", "make: make,-k", "1 incomplete", "1 incomplete", "1 risky"]),
    ("`mise use cargo:name` `mise use npm:...` `npx jest -t 'test name'`", &["1 placeholder", "1 placeholder", "1 placeholder"]),
    ("`node -e` `pnpm dev stop` `make dev stop` `scripts/test` `./scripts/test`", &["dev_stop: pnpm,dev,stop", "test: ./scripts/test", "1 incomplete", "1 long_running"]),
    // Prose
    ("Never run `make soak`.\n```\nmake soak -j4\nmake clean soak\nmake clean\njust soak\n```", &["clean: make,clean", "soak: just,soak", "1 forbidden", "3 forbidden", "4 forbidden"]),
    ("Never run `npm test` or `bun test`. Try `npm run test` or `bun run test`.", &["test: bun,run,test", "1 forbidden", "1 forbidden", "1 forbidden"]),
    ("Use `npm test -- --run` instead of `npm test`.", &["test: npm,test,--,--run", "1 forbidden"]),
    ("Never run `cargo test` or `make a -j8`. Try `cargo test -p x` or `make a`.", &["cargo_test: cargo,test,-p,x", "a: make,a", "1 forbidden", "1 forbidden"]),
    ("Do not run the following:\n```\nmake a\n```\n\n```\nmake b\n```\nFine:\n```\nmake c\n```", &["c: make,c", "3 forbidden", "7 forbidden"]),
    ("Never run `make a`, use `make b`. If not, run `make c`.", &["b: make,b", "c: make,c", "1 forbidden"]),
    ("Run `make a`; do not run `make b`. `make c` is forbidden.", &["a: make,a", "1 forbidden", "1 forbidden"]),
    ("Do not run these:\n- `make a`\n\nFine:\n- `make b`", &["b: make,b", "2 forbidden"]),
    ("## Never\n- Run `make a`\n- Push before `make b`\n## Next\n`make c`", &["b: make,b", "c: make,c", "2 forbidden"]),
    ("| Cmd | Why |\n|-|-|\n| `make a` | Slow, do not run |\n| `make b` | Quick |", &["b: make,b", "3 forbidden"]),
    ("| Don't | Do |\n|-|-|\n| `make a` | `make b` |", &["b: make,b", "3 forbidden"]),
    ("Don’t run `make a`. Try `make b && CI=1 make a`.", &["1 forbidden", "1 forbidden"]),
    ("- `make a` starts the dev server\n- `make b` is non-interactive\n\n`make a`", &["b: make,b", "1 long_running", "4 long_running"]),
    // Names
    ("`cargo clippy -- -D warnings` `uv run --only-group dev -m pytest` `node x/sync.mjs`", &["cargo_clippy: cargo,clippy,--,-D,warnings", "pytest: uv,run,--only-group,dev,-m,pytest", "sync: node,x/sync.mjs"]),
    ("`cargo test --doc` `cargo test` `npm run lint` `make lint` `CI=1 make lint`", &["cargo_test_doc: cargo,test,--doc", "cargo_test: cargo,test", "npm_run_lint: npm,run,lint", "lint: make,lint", "make_lint_ci: CI=1 make,lint"]),
];

#[rustfmt::skip]
const EVIDENCE: &[Form] = &[
    // Programs that no list names
    ("Check with `nix build`.", &["nix_build: nix,build"]),
    ("```sh\nphp artisan test\nvendor/bin/phpunit\nwidgetctl sync\ngit status\n```", &["php_artisan_test: php,artisan,test", "phpunit: vendor/bin/phpunit", "4 unknown_program", "5 unknown_program"]),
    ("- Lint: `vendor/bin/pint --dirty`\n- `rake` runs the tests\n- `tox` settings are in a file", &["pint: vendor/bin/pint,--dirty", "rake: rake"]),
    ("Run `tofu validate`, then `tofu apply`.", &["tofu_validate: tofu,validate", "1 unknown_program"]),
    ("```powershell\ncargo test\ncargo test --manifest-path a\\b\n```", &["cargo_test: cargo,test", "3 needs_shell"]),
    ("See `import os`, `GET /tests`, `src/test.rs` and `a = b`.", &[]),
    ("Run `npm\u{a0}run\u{a0}lint`.", &["lint: npm,run,lint"]),
    // What the file says against one
    ("`just reimage` erases the disk.", &["1 risky"]),
    ("`just reimage` is slow. Do not reimage unless asked.", &["1 forbidden"]),
    ("Run `make gen` before you deploy. `make clean` deletes the output.", &["gen: make,gen", "clean: make,clean"]),
    ("Start the server: `uv run widgetd`\n\nGet a prompt: `docker compose exec web bash`", &["1 long_running", "3 long_running"]),
    ("Run the server's tests: `uv run suite`", &["suite: uv,run,suite"]),
    ("Sources follow `gofmt -l .` style. CI sets the version through `scripts/stamp.sh`.", &["1 mentioned", "1 mentioned"]),
    ("**CI runs:** `ruff check`, and `make run-server` starts it.", &["1 mentioned", "1 long_running"]),
    ("CI runs `make lint`. Run `make lint` first.", &["lint: make,lint"]),
    ("- `make db-reset`\n- `docker compose down -v`\n- `npm install -g x`\n- `mix test --only tag_name`", &["1 risky", "2 risky", "3 outside_root", "4 placeholder"]),
    ("```sh\ncargo run\n./gradlew :app:run\n./build/app --dump  # Prints the paths\npre-commit run --all-files\n```", &["app: ./build/app,--dump", "pre_commit_run: pre-commit,run,--all-files", "2 long_running", "3 long_running"]),
    ("## Test\n```sh\nzapdb app_test\nrails db:schema:load\nalembic downgrade base\n```", &["3 unknown_program", "4 risky", "5 risky"]),
    ("Run `earthly +ci` before you commit.\n## Test\n```sh\nwidgetctl all\n```", &["test: widgetctl,all", "earthly: earthly,+ci"]),
    // What only looks like a reason
    ("`cmake --build out-release` `make build-release` `make build release`", &["cmake_out_release: cmake,--build,out-release", "build_release: make,build-release", "1 risky"]),
    ("| Cmd | Needs Docker |\n|-|-|\n| `make a` | ❌ |\n\n| Cmd | Allowed |\n|-|-|\n| `make b` | ❌ |", &["a: make,a", "7 forbidden"]),
    // A name stays, whatever is found or left out beside it
    ("## Test\n```sh\ncabal test\npytest -q\n```", &["test: pytest,-q", "cabal_test: cabal,test"]),
    ("## Test\nCI runs `make ci`. Run `pytest -q`.", &["pytest: pytest,-q", "2 mentioned"]),
];

fn outcome(found: &Extraction) -> Vec<String> {
    let step = |step: &Step| {
        let cwd = if step.cwd.is_empty() { String::new() } else { format!("[{}] ", step.cwd) };
        let env: String = step.env.iter().map(|(name, value)| format!("{name}={value} ")).collect();
        format!("{cwd}{env}{}", step.argv.join(","))
    };
    let tool = |tool: &Command| {
        format!("{}: {}", tool.name, tool.steps.iter().map(step).collect::<Vec<_>>().join(" && "))
    };
    let skips = found.skipped.iter().map(|skip| format!("{} {}", skip.line, skip.reason));
    found.commands.iter().map(tool).chain(skips).collect()
}

fn found(markdown: &str, adjust: impl FnOnce(&mut Options)) -> Extraction {
    let mut options = Options::default();
    adjust(&mut options);
    extract(&parse(markdown), &options)
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

#[test]
fn each_form_has_its_outcome_however_the_file_was_saved() {
    let mut wrong = Vec::new();
    for (markdown, expected) in FORMS.iter().chain(VARIATIONS).chain(EVIDENCE) {
        let clean = found(markdown, |_| {});
        if outcome(&clean) != *expected {
            wrong.push(format!("{markdown:?} gave {:?}, not {expected:?}", outcome(&clean)));
        }
        assert_eq!(found(&format!("\u{feff}{}", markdown.replace('\n', "\r\n")), |_| {}), clean);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_description_is_the_nearest_text_and_the_command() {
    for (markdown, about) in [
        ("# H\n```sh\n# Above\nmake a  # Beside\n```", "Beside"),
        ("# H\n```sh\n# Above\nmake a\n```", "Above"),
        ("# H\nTo render it:\n```sh\nmake a\n```", "To render it"),
        ("# H\nFirst. Then `make a` renders. Last.", "Then `make a` renders."),
        ("# H\n| Cmd | Why |\n|-|-|\n| `make a` | Mocks |", "Mocks"),
        ("# H\n```sh\nmake a\n```", "H"),
    ] {
        let description = &found(markdown, |_| {}).commands[0].description;
        assert_eq!(*description, format!("{about}\n\nRuns `make a`."));
    }
}

#[test]
fn strict_keeps_early_blocks_and_fitting_headings() {
    let markdown =
        "`make a`\n```\nmake b\n```\n# Notes\n`make c` `make d`\n# Unit TESTING\n`make d`";
    let strict = found(markdown, |options| options.strict = true);
    assert_eq!(outcome(&strict), ["b: make,b", "d: make,d", "1 strict", "6 strict"]);
    assert_eq!(found(markdown, |_| {}).commands.len(), 4);
}

#[test]
fn overrides_go_by_name_or_text_and_never_start_a_shell_or_move_a_name() {
    let markdown = "```\nmake test\nnpm run test\nmake deploy\nmake dev\ngit status\nearthly ci\n\
                    make a | tee b\nmake <c>\ncd .. && make d\n```";
    let adjusted = found(markdown, |options| {
        options.launchers = strings(&["earthly"]);
        options.exclude = strings(&["test", "make dev"]);
        options.include = strings(&["deploy", "dev", "git  status"]);
        options.include.extend(strings(&["make a | tee b", "make <c>", "cd .. && make d"]));
    });
    let names: Vec<_> = adjusted.commands.iter().map(|command| &command.name).collect();
    assert_eq!(names, ["npm_run_test", "earthly_ci", "deploy", "git_status"]);
    assert_eq!(
        outcome(&adjusted)[4..],
        ["2 excluded", "5 long_running", "8 needs_shell", "9 placeholder", "10 outside_root"]
    );
}

#[test]
fn oversized_commands_are_skipped_whole() {
    let command = |bytes: usize| format!("`make {}`", "a".repeat(bytes - "make ".len()));
    assert_eq!(found(&command(4096), |_| {}).commands.len(), 1);
    assert_eq!(outcome(&found(&command(4097), |_| {})), ["1 too_long"]);
    let exports = |count| {
        let lines: String = (0..count).map(|n| format!("export V{n}=1\n")).collect();
        found(&format!("```\n{lines}make a"), |_| {})
    };
    assert_eq!(exports(16).commands[0].steps[0].env.len(), 16);
    assert_eq!(outcome(&exports(17)), ["19 too_long"]);
}
