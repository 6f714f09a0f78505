//! The folders of `src` are layers, and each imports only those below it.

use std::path::Path;

use walkdir::WalkDir;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
const MAP: &str = include_str!("../docs/architecture.md");

/// The rows of the map's table of layers, the highest first.
fn layers() -> Vec<Vec<&'static str>> {
    let section = MAP.split("\n## ").find(|section| section.starts_with("Layers")).unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix("| `")?.split('|').next());
    cells.map(|cell| cell.split('`').step_by(2).collect()).collect()
}

/// The first name of each path from the crate's root in `code`, which is `depth` modules below it.
fn imports(code: &str, depth: usize) -> Vec<String> {
    let code = code.replace(&"super::".repeat(depth), "crate::");
    let name = |path: &str| {
        path.trim_start().chars().take_while(|&it| it.is_alphabetic() || it == '_').collect()
    };
    let names = |path: &str| -> Vec<String> {
        match path.strip_prefix('{') {
            Some(list) => list.split(';').take(1).flat_map(|it| it.split(',')).map(name).collect(),
            None => vec![name(path)],
        }
    };
    code.split("crate::").skip(1).flat_map(names).collect()
}

fn violations(layer: &str, code: &str, depth: usize) -> Vec<String> {
    let layers = layers();
    let row = |name: &str| layers.iter().position(|row| row.contains(&name));
    let own = row(layer).unwrap_or_else(|| panic!("docs/architecture.md has no layer `{layer}`"));
    let is_not_below = |name: &String| name != layer && row(name).is_some_and(|row| row <= own);
    imports(code, depth).into_iter().filter(is_not_below).collect()
}

#[test]
fn no_layer_imports_one_above_it_or_beside_it() {
    let mut found = Vec::new();
    for entry in WalkDir::new(SOURCE) {
        let file = entry.unwrap().into_path();
        let module = file.strip_prefix(SOURCE).unwrap().with_extension("");
        let steps: Vec<_> = module.iter().map(|step| step.to_str().unwrap()).collect();
        if file.extension().is_some_and(|it| it == "rs") && !matches!(steps[..], ["lib" | "main"]) {
            let depth = steps.iter().filter(|&&step| step != "mod").count();
            let above = violations(steps[0], &std::fs::read_to_string(&file).unwrap(), depth);
            found.extend(above.iter().map(|name| format!("{} imports {name}", module.display())));
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn every_way_to_write_such_an_import_is_caught() {
    assert_eq!(violations("config", "use crate::executor::Executor;", 2), ["executor"]);
    assert_eq!(violations("config", "use crate::{model, gateway::Gateway};", 2), ["gateway"]);
    assert_eq!(violations("config", "super::super::cli::main()", 2), ["cli"]);
    assert_eq!(violations("catalog", "use crate::identity::Caller;", 1), ["identity"]);
    assert!(violations("config", "use crate::{config::Role, sys::files};", 2).is_empty());
}

#[test]
fn the_map_names_only_layers_that_exist() {
    let layers = layers().concat();
    assert!(layers.len() > 10, "{layers:?}");
    assert!(layers.iter().all(|layer| Path::new(SOURCE).join(layer).is_dir()), "{layers:?}");
}
