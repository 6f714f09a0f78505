//! The commonest mistakes in a config: all that is printed for each, and that its advice works.

use crate::support::Project;

struct Mistake {
    config: &'static str,
    /// The first line, as it is printed after `rappmcp.toml:`.
    message: &'static str,
    /// The text to replace, and what the message leads one to write instead.
    fix: (&'static str, &'static str),
}

const OF_KEYS: &[Mistake] = &[
    Mistake {
        config: "[roles.dev]\ntimout = 30",
        message: "2: unknown key `timout`; did you mean `timeout`?",
        fix: ("timout", "timeout"),
    },
    Mistake {
        config: "[role.dev]\ntimeout = 30",
        message: "1: unknown key `role`; did you mean `roles`?",
        fix: ("role", "roles"),
    },
    Mistake {
        config: "[dev]\ntimeout = 30",
        message: "1: unknown key `dev`; to define a role, write [roles.dev]",
        fix: ("dev", "roles.dev"),
    },
    Mistake {
        config: "timeout = 30",
        message: "1: unknown key `timeout`; it belongs to a role, under a line such as [roles.reviewer]",
        fix: ("timeout", "[roles.dev]\ntimeout"),
    },
    Mistake {
        config: "[roles.dev]\ndefault_role = 'dev'",
        message: "2: unknown key `default_role`; it belongs at the top of the file, before the first [table]",
        fix: ("[roles.dev]\ndefault_role = 'dev'", "default_role = 'dev'\n[roles.dev]"),
    },
    Mistake {
        config: "[roles.dev]\n[roles.dev] # again",
        message: "2: [roles.dev] is already defined; merge the two, or rename one",
        fix: ("dev] #", "other] #"),
    },
    Mistake {
        config: "[roles.dev]\ntimeout = 30\ntimeout = 60",
        message: "3: `timeout` is set twice; keep one",
        fix: ("timeout = 30", ""),
    },
    Mistake {
        config: "[[roles.dev]]\ntimeout = 30",
        message: "1: [[roles.dev]] makes a list of tables; write [roles.dev], with single brackets",
        fix: ("[[roles.dev]]", "[roles.dev]"),
    },
    Mistake {
        config: "[roles.dev.rules]\ntool = '*'\nrequire = 'true'",
        message: "1: `rules` is a list of tables; write [[roles.dev.rules]], with double brackets",
        fix: ("[roles.dev.rules]", "[[roles.dev.rules]]"),
    },
    Mistake {
        config: "[[roles.dev.rules]]\ntool = '*'\nrequire = 'true'\n[[roles.dev.rules]]\ntool = 'A'",
        message: "4: `rules`: missing key `require`",
        fix: ("'A'", "'A'\nrequire = 'true'"),
    },
];

const OF_VALUES: &[Mistake] = &[
    Mistake {
        config: "[roles.dev]\nfolders = 'agents'",
        message: r#"2: `folders`: found string "agents", expected a list, as in folders = ["agents"]"#,
        fix: ("'agents'", "['agents']"),
    },
    Mistake {
        config: "[roles.dev]\nextends = 'other'\n[roles.other]\nextends = 'dev'",
        message: "4: `extends` forms a cycle: dev -> other -> dev; remove one",
        fix: ("extends = 'dev'", ""),
    },
    Mistake {
        config: "[roles.dev]\nextends = 'stock:reviwer'",
        message: "2: `extends`: there is no role `stock:reviwer`; did you mean `stock:reviewer`?",
        fix: ("reviwer", "reviewer"),
    },
    Mistake {
        config: "[roles.dev]\nfolders = ['agnets']",
        message: "2: the folder agnets does not exist; create it, or correct the path, which is relative to this file",
        fix: ("agnets", "agents"),
    },
    Mistake {
        config: "[roles.dev]\ntimeout = 'half an hour'",
        message: r#"2: `timeout`: "half an hour" is not a duration above zero; write seconds, or text such as "90s" or "10m""#,
        fix: ("half an hour", "30m"),
    },
    Mistake {
        config: "[roles.dev]\nlevel = 'readonly'",
        message: r#"2: `level` cannot be "readonly"; did you mean `read-only`?"#,
        fix: ("readonly", "read-only"),
    },
    Mistake {
        config: "[roles.dev]\nlevel = 'admin'",
        message: r#"2: `level` cannot be "admin"; the choices are: read-only, read-write, everything"#,
        fix: ("admin", "read-write"),
    },
    Mistake {
        config: "[roles.dev]\nvalidate = 'false'",
        message: r#"2: `validate`: found string "false", expected true or false, without quotes"#,
        fix: ("'false'", "false"),
    },
    // The key is there, so it is not also reported as missing.
    Mistake {
        config: "[[roles.dev.rules]]\ntool = '*'\nrequire = true",
        message: "3: `require`: found boolean `true`, expected a string",
        fix: ("true", "'true'"),
    },
];

const UNQUOTED: &str = r#"2: this is not TOML: text needs quotes, as in "read-only" or "30s"; only numbers, true and false go without"#;
const BACKSLASH: &str = "2: this is not TOML: in double quotes a backslash starts an escape; write a path with forward slashes, or put it in single quotes";

const OF_SYNTAX: &[Mistake] = &[
    Mistake {
        config: "[roles.dev]\nlevel = read-only",
        message: UNQUOTED,
        fix: ("read-only", "'read-only'"),
    },
    Mistake { config: "[roles.dev]\ntimeout = 1.5m", message: UNQUOTED, fix: ("1.5m", "'1.5m'") },
    Mistake { config: "[roles.dev]\nstate = team", message: UNQUOTED, fix: ("team", "'team'") },
    Mistake {
        config: "[roles.dev]\nfolders = [./agents]",
        message: UNQUOTED,
        fix: ("./agents", "'./agents'"),
    },
    Mistake {
        config: "[roles.dev]\nlevel = “read-only”",
        message: r#"2: this is not TOML: these quotes are curly; type straight ones, as in "read-only""#,
        fix: ("“read-only”", "'read-only'"),
    },
    Mistake {
        config: "[roles.dev]\nlevel = \"read-only",
        message: "2: this is not TOML: text in quotes must end with the same quote, on the same line",
        fix: ("only", "only\""),
    },
    Mistake { config: "[roles.dev]\nread = [\"C:\\Users\"]", message: BACKSLASH, fix: ("\"", "'") },
    Mistake {
        config: "[roles.dev]\nfolders = [\".\\agents\"]",
        message: BACKSLASH,
        fix: ("\\", "/"),
    },
    // This one is valid TOML, with a carriage return in it.
    Mistake {
        config: "[roles.dev]\nread = [\"docs\\notes\"]",
        message: r#"2: "docs\notes" holds a control character: in double quotes a backslash starts an escape; write a path with forward slashes, or put it in single quotes"#,
        fix: ("\\", "/"),
    },
    Mistake {
        config: "[roles.dev]\nfolders = [\"agents\\review\"]",
        message: r#"2: "agents\review" holds a control character: in double quotes a backslash starts an escape; write a path with forward slashes, or put it in single quotes"#,
        fix: ("\\", "/"),
    },
    Mistake {
        config: "[roles.dev]\ndeny = ['A'\ntimeout = 30",
        message: "3: this is not TOML: a list lacks a comma between two items, or its closing `]`, on this line or the one before",
        fix: ("'A'", "'A']"),
    },
    Mistake {
        config: "[roles.dev]\ntimeout: 30",
        message: "2: this is not TOML: write a setting as `key = value`, and start a comment with `#`",
        fix: (":", " ="),
    },
];

fn assert_explained(mistakes: &[Mistake]) {
    let project = Project::new();
    std::fs::create_dir_all(project.path("agents/review")).unwrap();
    let folder = project.path("").display().to_string();
    for Mistake { config, message, fix: (wrong, right) } in mistakes {
        let as_notepad_saves = format!("\u{feff}{}\r\n", config.replace('\n', "\r\n"));
        for saved in [format!("{config}\n"), as_notepad_saves] {
            project.write_bytes("rappmcp.toml", &saved);
            let printed = project.tools_of("dev").usage_error().replace(&folder, "");
            let [first, source, carets] = printed.lines().collect::<Vec<_>>()[..] else {
                panic!("{printed}");
            };
            assert_eq!(first, format!("rappmcp: rappmcp.toml:{message}"), "{saved:?}");
            let (line, _) = message.split_once(':').unwrap();
            assert!(source.starts_with(&format!("  {line} | ")), "{printed}");
            assert!(carets.ends_with('^'), "{printed}");
        }
        project.config(&config.replace(wrong, right));
        project.tools_of("dev").success();
    }
}

#[test]
fn a_misspelt_misplaced_or_repeated_key_is_explained() {
    assert_explained(OF_KEYS);
}

#[test]
fn a_bad_value_is_explained() {
    assert_explained(OF_VALUES);
}

#[test]
fn broken_toml_is_explained() {
    assert_explained(OF_SYNTAX);
}
