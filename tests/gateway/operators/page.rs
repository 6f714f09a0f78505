//! The page loads nothing from elsewhere, and no other site can use its API.

use serde_json::json;

use super::Site;
use crate::support::{assert_mentions, assert_omits};

#[test]
fn every_file_of_the_page_is_embedded_under_a_strict_policy() {
    let site = Site::start("");
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/admin/page/");
    let files = walkdir::WalkDir::new(folder)
        .into_iter()
        .map(|it| it.unwrap().into_path())
        .filter(|it| it.is_file());
    for file in files {
        let name = file.strip_prefix(folder).unwrap().to_str().unwrap().replace('\\', "/");
        let mut response =
            site.gateway.get(&format!("/admin/page/{name}").replace("page/index.html", ""));
        let policy = response.header("content-security-policy").unwrap();
        assert_mentions(
            policy,
            &["default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for"],
        );
        assert_omits(policy, &["unsafe", "*", "http"]);
        assert_eq!(response.expect(200), std::fs::read_to_string(&file).unwrap());
    }
    assert_eq!(site.gateway.get("/admin/page/../mod.rs").status, 404);
    assert_eq!(site.gateway.get("/admin").header("location"), Some("admin/"));
}

#[test]
fn another_site_is_refused_even_with_a_token_and_a_cookie_is_no_token() {
    let site = Site::start("http.allowed_origins = ['https://app.example']");
    let token = site.token("acme/admin/root");
    let anonymous = site
        .gateway
        .request("POST", "/admin/api/revocations")
        .body(json!({"subject": "x"}).to_string());
    let request = anonymous.clone().header("Authorization", &format!("Bearer {token}"));
    for origin in ["https://app.example", "http://127.0.0.1:1", "null"] {
        let response = request.clone().header("Origin", origin).send();
        assert_eq!((response.status, response.header("access-control-allow-origin")), (403, None));
    }
    assert_eq!(request.clone().header("Host", "rebound.example").send().status, 403);
    assert_eq!(anonymous.header("Cookie", &format!("token={token}")).send().status, 401);
    request.header("Origin", &format!("http://127.0.0.1:{}", site.gateway.port)).send().expect(200);
}
