//! The viewer's files. What they do in a browser is tested in `viewer/tests`.

use crate::support::{Server, hyperslab};

#[test]
fn the_page_and_what_it_links_need_no_token() {
    let server =
        Server::from(hyperslab().args(["serve", "--demo"]).env("HYPERSLAB_TOKEN", "secret"));
    server.get("/v1/nodes").refused(401, "token");
    let page = server.get("/").ok();
    assert_eq!(page.header("content-type"), "text/html; charset=utf-8");
    let policy = page.header("content-security-policy");
    assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"), "{policy}");

    let text = page.text();
    let after = |marker| text.split(marker).skip(1).filter_map(|rest| rest.split('"').next());
    let links: Vec<_> = after(" src=\"").chain(after(" href=\"")).collect();
    assert!(links.contains(&"assets/js/main.js"), "{links:?}");
    for link in links {
        assert!(!link.starts_with('/') && !link.contains(':'), "{link} is not relative");
        server.get(&format!("/{link}")).ok();
    }
}

#[test]
fn only_assets_are_served_and_an_unchanged_one_is_not_sent_again() {
    let server = Server::start(&["--demo"]);
    let script = server.get("/assets/js/main.js").ok();
    assert_eq!(script.header("content-type"), "text/javascript; charset=utf-8");
    assert_eq!(script.body, include_bytes!("../../viewer/assets/js/main.js"));
    let again = server.get_with("/assets/js/main.js", &[("if-none-match", script.header("etag"))]);
    assert_eq!((again.status, again.body.len()), (304, 0));
    for name in ["js/absent.js", "..%2Feslint.config.js"] {
        server.get(&format!("/assets/{name}")).refused(404, "no such file");
    }
}
