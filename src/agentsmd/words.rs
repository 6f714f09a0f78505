//! The word lists behind the rules.

use std::collections::HashMap;
use std::sync::OnceLock;

// Programs. `git gh rm cp curl sudo` are left out on purpose.

pub(super) static LAUNCHERS: Words = Words::of(
    "npm pnpm yarn npx pip pip3 python python3 pytest ruff black mypy make cargo go node bash sh \
     docker uv poetry tox nox coverage flake8 eslint prettier tsc gradle mvn dotnet just task mise \
     bun bunx deno uvx pipx pdm hatch pixi zig swift swiftlint cmake ctest ninja meson bazel \
     bazelisk buck2 sbt mix bundle rake composer dart flutter turbo nx vitest jest biome pyright ty \
     pylint isort pre-commit prek gofmt gofumpt goimports golangci-lint staticcheck rustfmt \
     shellcheck buf mkdocs alembic hk astro playwright rspec rubocop xcodebuild twine",
);
pub(super) static WORK_BARE: Words =
    Words::of("make just task pytest tox nox mypy pyright tsc ctest ninja rake flake8 yarn");
pub(super) static SCRIPT_FOLDERS: Words = Words::of(". script scripts bin");
pub(super) static SCRIPT_EXTENSIONS: Words = Words::of("sh py");
pub(super) static UNNAMED_EXTENSIONS: Words = Words::of("sh py js mjs cjs ts");
pub(super) static SHELLS: Words = Words::of("sh bash zsh dash fish");
/// What follows is a target that the repository defines.
pub(super) static SCRIPT_RUNNERS: Words = Words::phrases(
    "npm, npm run, pnpm, pnpm run, yarn, yarn run, bun, bun run, make, just, task, mise, mise run, \
     deno task, gradle, gradlew, mvn, mvnw, rake, turbo, turbo run, nx, nx run, composer, \
     composer run, pixi run",
);
/// These are not the repository's scripts of the same name, which need `run`.
pub(super) static BUILT_INS: Words = Words::phrases("bun test, bun build");
/// How the script that activates a Python virtual environment ends.
pub(super) static VENV_ACTIVATORS: Words =
    Words::of("bin/activate bin/activate.fish bin/activate.csh Scripts/activate");
/// Script runners that take several targets, where others take one and its arguments.
pub(super) static MANY_TARGETS: Words =
    Words::of("make just task gradle gradlew mvn mvnw rake turbo");
/// What follows is another program.
pub(super) static WRAPPERS: Words = Words::phrases(
    "npx, npm exec, pnpm exec, pnpm dlx, yarn exec, yarn dlx, bunx, bun x, mise exec, mise x, \
     uv run, uv tool run, uvx, poetry run, pdm run, hatch run, pipx run, bundle exec, python, \
     python3, node, bash, sh",
);
/// Flags whose value is the next word.
pub(super) static VALUE_FLAGS: Words = Words::of(
    "-p -k -m -C -F -run --filter --package --prefix --cwd --dir --directory --project --profile \
     --config --features --target --with --group --extra --python --bin --example \
     --manifest-path --grep --preset --precise --cd --only-group",
);
/// These take the next word too, but in some programs they stand alone.
pub(super) static LIKELY_VALUE_FLAGS: Words = Words::of("-D -W -t --test");

// Markdown.

pub(super) static SHELL_TAGS: Words = Words::of("sh bash zsh shell console shell-session terminal");
pub(super) static COMPOUND_OPENERS: Words = Words::of("for while until if case function");
pub(super) static NAMING_HEADINGS: Words = Words::of(
    "build test tests lint format typecheck type_check check install setup clean coverage bench \
     benchmark run deploy compile docs",
);
pub(super) static STRICT_HEADINGS: Words = Words::of(
    "build test lint run start setup install dev format check compile deploy clean coverage bench \
     commands usage scripts task",
);

// Prose.

/// After one of these, a one-word span is a command rather than a program's name.
pub(super) static INVITATIONS: Words = Words::of("run with :");
pub(super) static ABBREVIATIONS: Words = Words::of("e g i vs etc");
pub(super) static NEGATIONS: Words = Words::phrases(
    "never, not, don't, dont, mustn't, shouldn't, avoid, forbidden, prohibited, wrong, instead of, \
     rather than, ❌, 🚫, ⛔",
);
/// A negation reaches a command across these words.
pub(super) static FILLER: Words = Words::of(
    "or and nor the a any of these this following command commands ever just do bare raw plain \
     directly manually full e g like such as",
);
pub(super) static VERBS: Words =
    Words::of("run running use using call calling invoke invoking execute executing");
pub(super) static CONJUNCTIONS: Words = Words::of("or and nor");
/// These forbid the command before them.
pub(super) static VERDICTS: Words = Words::phrases(
    "is forbidden, are forbidden, is prohibited, are prohibited, is not allowed, are not allowed, \
     must not be run, must not be used, should not be run, should not be used, \
     must never be run, should never be run, should never be used",
);
/// So do these, unless they go on to name something else.
pub(super) static ORDERS: Words =
    Words::phrases("do not run, don't run, never run, do not use, don't use, never use");
pub(super) static BACK_REFERENCES: Words = Words::of(
    "it this them these directly manually locally yourself unless without in on during here inside",
);
/// A comment or table cell that starts with one of these forbids its command.
pub(super) static BAD_LABELS: Words = Words::of("wrong bad incorrect forbidden ❌ 🚫 ⛔");

// Skips.

pub(super) static PLACEHOLDER_TEXTS: Words =
    Words::phrases("path/to, owner/repo, @example.com, …, test name");
pub(super) static PLACEHOLDER_PREFIXES: Words = Words::of("your- your_ my- my_");
pub(super) static PLACEHOLDER_WORDS: Words = Words::of("foo TestName");
/// As in `cargo:name` and `npm:...`.
pub(super) static PLACEHOLDER_ENDINGS: Words = Words::of(":name :...");
pub(super) static STUBS: Words = Words::phrases(
    "npm run, pnpm run, yarn run, bun run, mise run, deno task, deno run, turbo run, nx run, \
     pixi run, npm exec, pnpm exec, pnpm dlx, yarn dlx, mise exec, mise x, uv run, uv tool run, \
     poetry run, pdm run, hatch run, pipx run, bundle exec, cargo nextest, cargo add, cargo install, \
     cargo insta, cargo xtask, pip install, pip3 install, uv pip install, uv pip, uv add, uv remove, \
     uv tool, poetry add, pnpm add, yarn add, bun add, go get, go run, go mod, go tool, docker run, \
     docker exec, docker build, docker compose, pnpm patch, mise use, \
     astro add",
);
/// Last in a command, these lack their value whatever the program.
pub(super) static UNFINISHED_ENDINGS: Words = Words::of("-- -e --eval");
pub(super) static ENDLESS_TARGETS: Words =
    Words::of("dev serve server start watch preview repl shell storybook");
pub(super) static ENDLESS_WORDS: Words = Words::phrases(
    "serve, watch, runserver, uvicorn, gunicorn, nodemon, http.server, next dev, next start, \
     vite dev, vite preview, astro dev, astro preview, wrangler dev, fastapi dev, flask run, streamlit run, \
     poetry shell, flutter run",
);
pub(super) static ENDLESS_FLAGS: Words = Words::of("--watch --reload --port -it --follow --ui");
/// After a server's target, as in `pnpm dev stop`, these make it return at once.
pub(super) static SERVER_CONTROLS: Words = Words::of("stop status --background");
pub(super) static DETACH_FLAGS: Words = Words::of("-d --detach --wait");
pub(super) static ENDLESS_DESCRIPTIONS: Words =
    Words::phrases("dev server, development server, watch mode, interactive, interactively");
/// Earlier in a description, these turn "watch mode" into its opposite.
pub(super) static REVERSALS: Words =
    Words::of("no non not never don't without avoid avoids disable disables");
pub(super) static RISKY_WORDS: Words =
    Words::of("publish unpublish upload release deploy push login nuke destroy drop prune");
/// Gradle tasks that go on to name a build variant, such as `Release`.
pub(super) static VARIANT_TASKS: Words = Words::of("assemble bundle compile lint test");
/// The words after one of these choose tests, so `login` there is no target.
pub(super) static TEST_WORDS: Words = Words::of("test nextest pytest vitest jest");
pub(super) static RISKY_VARIABLES: Words = Words::of("PATH BASH_ENV ENV");
pub(super) static RISKY_VARIABLE_PREFIXES: Words = Words::of("LD_ DYLD_");

/// A list of words or phrases, indexed by first word when it is first used.
pub(super) struct Words {
    text: &'static str,
    separator: char,
    index: OnceLock<HashMap<&'static str, Vec<Vec<&'static str>>>>,
}

impl Words {
    const fn of(text: &'static str) -> Self {
        Self { text, separator: ' ', index: OnceLock::new() }
    }

    const fn phrases(text: &'static str) -> Self {
        Self { text, separator: ',', index: OnceLock::new() }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &'static str> {
        self.text.split(self.separator).map(str::trim)
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.leading(&[word]).is_some()
    }

    /// How many words the longest entry has that `words` start with.
    pub(super) fn leading(&self, words: &[impl AsRef<str>]) -> Option<usize> {
        let index = self.index.get_or_init(|| {
            let mut index: HashMap<_, Vec<_>> = HashMap::new();
            for entry in self.iter() {
                let phrase: Vec<_> = entry.split(' ').collect();
                index.entry(phrase[0]).or_default().push(phrase);
            }
            index
        });
        let phrases = index.get(words.first()?.as_ref())?.iter();
        let leads = |phrase: &&Vec<&str>| {
            words.iter().map(AsRef::as_ref).take(phrase.len()).eq(phrase.iter().copied())
        };
        phrases.filter(leads).map(Vec::len).max()
    }

    /// Where the first entry occurs in `words`.
    pub(super) fn position(&self, words: &[impl AsRef<str>]) -> Option<usize> {
        (0..words.len()).find(|&at| self.leading(&words[at..]).is_some())
    }
}
