//! The links between the manual's pages.

use std::path::{Path, PathBuf};

use crate::support::manual::{Page, pages, repository};

/// The file that a relative link names, if it exists.
fn target(page: &Page, link: &str) -> Option<PathBuf> {
    let from = repository().join(&page.path);
    match link.split('#').next().unwrap() {
        "" => from.canonicalize().ok(),
        file => from.with_file_name(file).canonicalize().ok(),
    }
}

fn resolves(page: &Page, link: &str) -> bool {
    target(page, link).is_some_and(|file| {
        link.split_once('#')
            .is_none_or(|(_, anchor)| Page::read(file).anchors.iter().any(|it| it == anchor))
    })
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let readme = Page::read("README.md");
    assert!(resolves(&readme, "docs/reference/config.md#a-calls-environment"));
    assert!(
        !resolves(&readme, "docs/reference/config.md#absent")
            && !resolves(&readme, "docs/absent.md")
    );

    let mut broken = Vec::new();
    for page in pages() {
        let relative = page.links.iter().filter(|link| url::Url::parse(link).is_err());
        let unresolved = relative.filter(|link| !resolves(&page, link));
        broken.extend(unresolved.map(|link| format!("{}: {link}", page.path.display())));
    }
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}

#[test]
fn every_page_is_linked_from_the_readme_or_from_its_folders_index() {
    let pages = pages();
    let links_to = |from: &Page, to: &Path| {
        let to = repository().join(to).canonicalize().ok();
        from.links.iter().any(|link| target(from, link) == to)
    };
    let (readme, others) = pages.split_first().unwrap();
    let listed: Vec<_> = others.iter().filter(|page| links_to(readme, &page.path)).collect();
    for Page { path, .. } in others {
        let in_subfolder = path.components().count() > 2;
        let mut indexes =
            listed.iter().filter(|it| in_subfolder && it.path.parent() == path.parent());
        let found = links_to(readme, path) || indexes.any(|index| links_to(index, path));
        assert!(found, "{} is missing from the README's table", path.display());
    }
}
