//! The operator's API and page, at `/admin/`.

mod acts;
mod door;
mod guard;
mod lists;
mod page;
mod reply;
mod sign_in;

use std::sync::Arc;

use axum::response::Redirect;
use axum::routing::{delete, get, post};
use axum::{Router, middleware};

pub(crate) use self::door::Links;
pub(crate) use self::lists::INCOMPLETE_HEADER;
use self::sign_in::Providers;
use crate::gateway::Gateway;

struct Admin {
    gateway: Arc<Gateway>,
    /// Set for one person's machine, where these stand in for tokens.
    links: Option<Arc<Links>>,
    providers: Providers,
}

type Shared = axum::extract::State<Arc<Admin>>;

pub(crate) fn for_tokens(gateway: Arc<Gateway>) -> Router {
    routes(Admin { gateway, links: None, providers: Providers::default() })
}

pub(crate) fn for_this_machine(gateway: Arc<Gateway>, links: Arc<Links>) -> Router {
    routes(Admin { gateway, links: Some(links), providers: Providers::default() })
}

fn routes(admin: Admin) -> Router {
    let admin = Arc::new(admin);
    Router::new()
        .route("/admin", get(Redirect::temporary("admin/")))
        .route("/admin/", get(page::index))
        .route("/admin/page/{*name}", get(page::file))
        .route("/admin/api/sign-in", get(sign_in::ways))
        .route("/admin/api/sign-in/start", post(sign_in::start))
        .route("/admin/api/sign-in/finish", post(sign_in::finish))
        .route("/admin/api/sign-in/link", post(door::use_link))
        .route("/admin/api/me", get(lists::me))
        .route("/admin/api/overview", get(lists::overview))
        .route("/admin/api/calls", get(lists::calls))
        .route("/admin/api/calls/{id}", delete(acts::cancel))
        .route("/admin/api/approvals", get(lists::approvals))
        .route("/admin/api/approvals/{id}", post(acts::decide))
        .route("/admin/api/sessions", get(lists::sessions))
        .route("/admin/api/servers", get(lists::servers))
        .route("/admin/api/revocations", get(lists::revocations).post(acts::shut_out))
        .route("/admin/api/revocations/{id}", delete(acts::restore))
        .route("/admin/api/activity", get(lists::activity))
        .route("/admin/api/access", get(lists::access))
        .route_layer(middleware::from_fn_with_state(admin.clone(), guard::check))
        .with_state(admin)
}
