//! The word lists behind the rules.

use std::collections::HashMap;
use std::sync::OnceLock;

// Programs. `git gh rm cp curl sudo` are left out on purpose.

pub(super) static LAUNCHERS: Words = Words::of(
    "npm pnpm yarn npx pip pip3 python python3 pytest ruff black mypy make cargo go node bash \
     sh docker uv poetry tox nox coverage flake8 eslint prettier tsc gradle mvn dotnet just \
     task mise bun bunx deno uvx pipx pdm hatch pixi zig swift swiftlint cmake ctest ninja \
     meson bazel bazelisk buck2 sbt mix bundle rake composer dart flutter turbo nx vitest jest \
     biome pyright ty pylint isort pre-commit prek gofmt gofumpt goimports golangci-lint \
     staticcheck rustfmt shellcheck buf mkdocs alembic hk astro playwright rspec rubocop \
     xcodebuild twine",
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
/// These take a build folder after one of `FOLDER_FLAGS`.
pub(super) static FOLDER_BUILDERS: Words = Words::of("cmake ctest");
pub(super) static FOLDER_FLAGS: Words = Words::of("--build -B --test-dir");

// Programs that are not launchers.

/// These work on the machine, the network or the history, and not on a project's code.
pub(super) static SYSTEM: Words = Words::of(
    "git gh glab jj hg rm rmdir cp mv ln mkdir touch chmod chown dd curl wget ssh scp rsync \
     sudo su doas env xargs cat ls echo printf grep rg fd find sed awk head tail less tree \
     which open kill pkill killall ps lsof tar unzip apt apt-get dnf yum pacman apk brew choco \
     winget scoop snap systemctl service launchctl nixos-rebuild darwin-rebuild home-manager \
     nvm pyenv rbenv asdf rustup direnv psql mysql sqlite3 redis-cli vim code cursor claude \
     codex eval exec watch diff dropdb dropuser createdb rimraf del trash shred truncate",
);
/// These change live systems, but for their `CHECKS`.
pub(super) static OPERATIONS: Words = Words::of(
    "terraform tofu terragrunt pulumi cdk kubectl helm ansible ansible-playbook aws gcloud az fly \
     flyctl vercel netlify firebase heroku wrangler serverless sam supabase packer vagrant",
);
/// Anywhere in the name of a program that nothing else vouches for.
pub(super) static SIGNS_OF_HARM: Words =
    Words::of("drop kill zap wipe nuke purge reset delete remove");
pub(super) static HAND_OVERS: Words = Words::of("commit push submit merg pull");
pub(super) static DRY_RUNS: Words = Words::of("init plan template dependency dep synth");
/// Where projects keep their scripts, and where builds put their products.
pub(super) static TASK_FOLDERS: Words = Words::of("dev tools hack ci util utils");
pub(super) static OUTPUT_FOLDERS: Words = Words::of("build target dist out result apps");
/// These do nothing, or wait for input, unless they are given files.
pub(super) static NEED_FILES: Words = Words::phrases(
    "clang-format, clang-tidy, gofmt, gofumpt, goimports, rustfmt, shellcheck, black, prettier, \
     zig fmt",
);
pub(super) static OF_PROSE: Words = Words::of("the with and of is are /");
pub(super) static SHELL_WORDS: Words = Words::of("source . set unset alias done fi esac");
/// These start a line of source code.
pub(super) static KEYWORDS: Words = Words::of(
    "import from def class fn func function const let var pub use mod return async await if for \
     while type struct enum impl new package public private static extends throw raise try with",
);
pub(super) static OPERATORS: Words = Words::of("= == := => -> + - != ===");
pub(super) static CHECKS: Words =
    Words::of("test tests lint check checks fmt format validate verify build compile typecheck");
/// A command, its description or its heading shows by these that it is work on the project.
pub(super) static WORK: Words = Words::of(
    "build builds building rebuild compile compiles test tests testing spec specs linter linting \
     format formats formatter formatting checks checking validate verify analyse analyze analysis \
     generate generates regenerate gen codegen install dependencies deps restore configure \
     coverage bench benchmark benchmarks docs doc document typecheck fix tidy clean pack audit vet",
);
/// As in `phpunit`, `yamllint` and `shfmt`.
pub(super) static WORK_ENDINGS: Words = Words::of("unit lint fmt check format stan fixer");

// Blanks.

pub(super) static PLURALS: Words = Words::of("files paths args arguments packages tests dirs");
/// A blank of such a name would choose what runs.
pub(super) static CHOOSING_NAMES: Words =
    Words::of("command cmd subcommand script task recipe goal code url");
pub(super) static HAVE_SUBCOMMANDS: Words = Words::of(
    "cargo go docker uv poetry pdm hatch pip pip3 dotnet deno swift zig bazel buck2 sbt mix bundle \
     composer npm dart flutter alembic buf meson ninja cabal stack nix artisan rails",
);
pub(super) static RUN_WHAT_FOLLOWS: Words = Words::phrases(
    "go run, deno run, dart run, docker run, exec, xtask, artisan, manage.py, php, ruby, perl, \
     Rscript, nix run",
);
pub(super) static CODE_FLAGS: Words = Words::of("-c -e --eval -exec --command");
/// After their first target, these take that target's arguments.
pub(super) static TARGETS_TAKE_WORDS: Words = Words::of("just task");
/// These paste an argument into a shell script as it is.
pub(super) static PASTING: Words = Words::of("make just task rake mise composer");

// Markdown.

pub(super) static SHELL_TAGS: Words = Words::of("sh bash zsh shell console shell-session terminal");
pub(super) static OTHER_SHELL_TAGS: Words =
    Words::of("powershell pwsh ps1 fish cmd bat shellscript shellsession");
pub(super) static TEXT_TAGS: Words = Words::of("text txt plaintext");
/// A ❌ under such a head forbids the command of its row.
pub(super) static PERMISSIONS: Words =
    Words::of("allowed permitted ok use run safe status do recommended agent agents verdict");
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
pub(super) static RUNNING_VERBS: Words = Words::of("run rerun running execute use try prefer");
pub(super) static MEANS: Words = Words::of("with via using");
/// A stance holds across these, as in "run `a`, then `b`".
pub(super) static LINKS: Words = Words::of("and or then the command simply just either both also");
pub(super) static DESCRIBING_VERBS: Words =
    Words::of("runs uses calls invokes executes wraps triggers follow follows see passed");
pub(super) static DESCRIBING_AUXILIARIES: Words = Words::of("will automatically also");
/// What these do, the reader is not told to do.
pub(super) static MACHINES: Words = Words::of("ci hook hooks pipeline bot");
pub(super) static PREPOSITIONS: Words = Words::of("in on for as to like of with before by");
pub(super) static PURPOSES: Words = Words::of("for to before");
/// After a span, these make it the name of something.
pub(super) static NOUNS_AFTER_A_NAME: Words =
    Words::of("style conventions defaults targets enforces");

// What a description says against its command.

pub(super) static RESERVED_FOR_PEOPLE: Words = Words::phrases(
    "human - only, humans only, maintainers only, ci only, ci - only, ask first, unless asked, \
     only when asked, only if asked, do not run as",
);
pub(super) static HARMS: Words = Words::of(
    "erase erases wipe wipes destroy destroys destructive irreversible deletes drops drop resets \
     reset publish publishes deploy deploys pushes uploads dangerous",
);
/// Shortly before one of those, these make it the occasion and not the deed.
pub(super) static OCCASIONS: Words = Words::of("before after for when if during every");
pub(super) static STARTING_VERBS: Words =
    Words::of("start starts launch launches run runs open opens get");
pub(super) static SERVICES: Words = Words::of(
    "server backend frontend app application daemon service bot worker gui tui shell prompt repl \
     console debugger",
);
pub(super) static SIGNS_OF_STAYING: Words =
    Words::phrases("hot reload, live reload, localhost :, 127 . 0, watches, watch for, serves");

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
     poetry run, pdm run, hatch run, pipx run, bundle exec, cargo nextest, cargo add, \
     cargo install, cargo insta, cargo xtask, pip install, pip3 install, uv pip install, uv pip, \
     uv add, uv remove, uv tool, poetry add, pnpm add, yarn add, bun add, go get, go run, \
     go mod, go tool, docker run, docker exec, docker build, docker compose, pnpm patch, \
     mise use, astro add",
);
/// Last in a command, these lack their value whatever the program.
pub(super) static UNFINISHED_ENDINGS: Words = Words::of("-- -e --eval");
pub(super) static ENDLESS_TARGETS: Words =
    Words::of("dev serve server start watch preview repl shell storybook");
pub(super) static ENDLESS_WORDS: Words = Words::phrases(
    "serve, watch, runserver, uvicorn, gunicorn, nodemon, http.server, next dev, next start, \
     vite dev, vite preview, astro dev, astro preview, wrangler dev, fastapi dev, flask run, \
     streamlit run, poetry shell, flutter run",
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
pub(super) static DESTROYING_WORDS: Words = Words::of(
    "reset wipe erase purge downgrade dropdb rimraf delete truncate rollback fresh flush \
     uninstall rm",
);
pub(super) static SERVING_WORDS: Words = Words::of("serve server start dev watch repl");
pub(super) static SERVERS: Words =
    Words::phrases("rails s, rails server, rails c, rails dbconsole");
pub(super) static RUN_TARGETS: Words = Words::of("run bootRun dev studio");
/// For these, `run` is the check itself.
pub(super) static LINTERS_THAT_RUN: Words =
    Words::of("pre-commit prek hk vitest nextest cypress lefthook");
pub(super) static SIGNS_OF_ENDING: Words = Words::of("exit exits prints once");
pub(super) static CAPITAL_BLANKS: Words =
    Words::of("N X NAME FILE PATH DIR PATTERN PACKAGE MODULE TEST TARGET VERSION ARGS ID URL");
pub(super) static CAPITAL_NAMES: Words = Words::of("HEAD README LICENSE CMD INSTALL SHLIB");
pub(super) static UNFINISHED_FLAGS: Words = Words::of("--tests --only --testNamePattern");
pub(super) static CONTAINER_CONTROLS: Words = Words::of("restart stop kill");
pub(super) static PROMPTS: Words =
    Words::of("bash sh zsh fish psql console tinker irb iex ghci shell repl");
pub(super) static SHELL_STARTERS: Words =
    Words::phrases("nix develop, nix shell, nix-shell, devenv shell, insta review");
pub(super) static MADE_UP: Words = Words::phrases(
    "some, my, your, specific, xxx, test name, tag name, file name, module name, package name, \
     function name, class name, method name, crate name, test file",
);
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
