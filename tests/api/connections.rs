//! Clients that are slow, stall or leave, and answers that end well or badly.

use std::io::Read;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

const MIB: usize = 1 << 20;

fn sevens(mebibytes: u64, arguments: &[&str]) -> (Server, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    write_sevens(&folder, mebibytes);
    (Server::on(&folder, arguments), folder)
}

#[test]
fn stalled_clients_do_not_hold_up_a_point_read() {
    let (server, _folder) = sevens(1000, &["--working-memory", "64MiB", "--client-timeout", "1h"]);
    let mut stalled: Vec<_> =
        (0..40).map(|_| Wire::get(&server, "/v1/slice/data?format=raw")).collect();
    // These fill the memory for small answers, once their sockets are full.
    let small = "GET /v1/slice/data?format=raw&sel=0,:262144 HTTP/1.1\r\nHost: localhost\r\n\r\n";
    stalled.extend((0..20).map(|_| Wire::send(&server, &small.repeat(60))));
    let mut answered = 0.0;
    eventually("the stalled clients were served as far as they can be", || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        let now = server.metric("requests_total{route=\"slice\",status=\"200\"}");
        std::mem::replace(&mut answered, now) == now
    });
    for format in ["raw", "json"] {
        let target = format!("/v1/slice/data?sel=5,5&format={format}");
        assert_eq!(Wire::get(&server, &target).status(), 200);
    }
}

#[test]
fn a_stalled_reader_is_cut_off_and_the_next_stream_gets_its_memory() {
    let (server, _folder) = sevens(40, &["--working-memory", "32MiB", "--client-timeout", "2s"]);
    let mut stalled = [(); 2].map(|()| Wire::get(&server, "/v1/slice/data?format=raw"));
    assert_eq!(stalled[0].status(), 200);
    assert!(server.get("/v1/slice/data?format=raw").ok().body == [7].repeat(40 * MIB));
    eventually("both were cut off", || server.metric("connections") == 1.0);
    assert!(stalled.into_iter().all(|wire| wire.rest().is_err()));
    eventually("all memory was returned", || server.metric("working_memory_bytes") == 0.0);
}

#[test]
fn a_client_that_stops_sending_is_let_go() {
    let (server, _folder) = sevens(1, &["--client-timeout", "200ms"]);
    let silent = ["", "GET /v1/nod"].map(|text| Wire::send(&server, text));
    let post = "POST /v1/slice/data HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{";
    assert_eq!(Wire::send(&server, post).status(), 400);
    assert!(silent.into_iter().all(|wire| wire.rest().unwrap().is_empty()));
}

#[test]
fn a_client_that_leaves_stops_its_work() {
    // One answer is made whole before it is sent, and the other is streamed.
    for sel in [":,:100", ":"] {
        let Remote { server, store, .. } = &Remote::start(&[], |root| write_sevens(root, 2000));
        let gate = Gate::before(store, "c/");
        let wire = Wire::get(server, &format!("/v1/slice/data?format=raw&sel={sel}"));
        gate.wait();
        assert!(server.metric("working_memory_bytes") > 0.0);
        drop(wire);
        eventually("the read was dropped", || server.metric("working_memory_bytes") == 0.0);
        gate.open();
        assert!(server.metric("store_requests_total") < 500.0);
    }
}

#[test]
fn complete_answers_end_in_order() {
    let (server, _folder) = sevens(20, &[]);
    for ending in ["HTTP/1.0", "HTTP/1.1\r\nHost: localhost\r\nConnection: close"] {
        for (sel, len) in [("0,:5", 5), (":3", 3 * MIB), (":", 20 * MIB)] {
            let request = format!("GET /v1/slice/data?format=raw&sel={sel} {ending}\r\n\r\n");
            let mut wire = Wire::send(&server, &request);
            assert_eq!(wire.status(), 200);
            assert!(wire.rest().unwrap() == [7].repeat(len), "{request}");
        }
    }
}

#[test]
fn an_answer_that_is_still_on_its_way_survives_the_idle_timeout() {
    let (server, _folder) = sevens(1, &["--client-timeout", "1s"]);
    // More than the client's socket holds, and less than both sockets do.
    let mut wire = Wire::get(&server, "/v1/slice/data?format=raw&sel=0,:400000");
    assert_eq!(wire.status(), 200);
    eventually("the server closed the connection", || server.metric("connections") == 1.0);
    assert!(wire.rest().unwrap() == [7].repeat(400_000));
}

#[test]
fn a_long_answer_that_fails_midway_is_broken_off() {
    let folder = tempfile::tempdir().unwrap();
    // Each value is at least 17 bytes of JSON, so 40 rows are long in either format.
    let fill = json!({"fill_value": 1_000_000_000_000_000_u64});
    write_metadata(&folder, &metadata("int64", &[40, 1 << 16], &[1, 1 << 16], fill));
    put(folder.path().join("c/39/0"), "damaged");
    let server = Server::on(&folder, &["--threads", "2"]);
    for format in ["raw", "json"] {
        let target = format!("/v1/slice/data?format={format}");
        let mut response = server.request(Method::GET, &target).send().unwrap();
        assert_eq!(response.status(), 200);
        assert!(response.read_to_end(&mut Vec::new()).is_err(), "{format}");
        let old = Wire::send(&server, &format!("GET {target} HTTP/1.0\r\n\r\n"));
        assert_eq!(old.rest().unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
    }
    server.get("/v1/slice/data?format=raw&sel=8:").refused(502, "c/39/0");
    let logged = |line: &str| line.contains("broken off") && line.contains("c/39/0");
    eventually("the cause was logged", || server.log().lines().any(logged));
}

#[test]
fn the_end_of_the_process_is_not_taken_for_the_end_of_an_answer() {
    for signal in [Signal::KILL, Signal::INT, Signal::TERM] {
        let (mut server, _folder) = sevens(1000, &["--shutdown-timeout", "100ms"]);
        let mut wire = Wire::send(&server, "GET /v1/slice/data?format=raw HTTP/1.0\r\n\r\n");
        assert_eq!(wire.status(), 200);
        server.signal(signal);
        eventually("it ended", || server.process.try_wait().unwrap().is_some());
        assert!(wire.rest().is_err(), "{signal:?}");
    }
}

#[test]
fn sigterm_finishes_the_answers_under_way_and_takes_no_more() {
    let (mut server, _folder) = sevens(40, &["--shutdown-timeout", "1h", "--client-timeout", "1h"]);
    let mut wires = ["/healthz", "/v1/slice/data?format=raw"].map(|to| Wire::get(&server, to));
    assert_eq!(wires.each_mut().map(Wire::status), [200, 200]);
    let [idle, busy] = wires;
    server.signal(Signal::TERM);
    assert_eq!(idle.rest().unwrap(), b"ok\n");
    assert!(server.request(Method::GET, "/readyz").send().unwrap_err().is_connect());
    assert!(busy.rest().unwrap() == [7].repeat(40 * MIB));
    assert!(server.process.wait().unwrap().success());
    assert!(server.log().contains("draining"));
}
