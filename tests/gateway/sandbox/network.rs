//! Which of the test's own listeners a role can reach.

use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use crate::support::PATIENCE;
use crate::support::kernel::PORTS;
use crate::support::snippets::{Snippets, everywhere};

#[test]
fn a_role_reaches_only_the_ports_that_it_lists() {
    everywhere(|bench| {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [listed, unlisted] = listeners.each_ref().map(|it| it.local_addr().unwrap().port());
        let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
        let udp_port = datagrams.local_addr().unwrap().port();
        bench.roles(&format!(
            "closed: network = false
             listed: network = [{listed}]
             free-but-closed: level = 'everything'; network = false"
        ));
        let connect = |port| format!("socket.create_connection(('127.0.0.1', {port})).close()");
        let udp = |text| {
            format!(
                "socket.socket(type=socket.SOCK_DGRAM).sendto(b'{text}', ('127.0.0.1', {udp_port}))"
            )
        };
        let mptcp = format!("socket.socket(proto=262).connect(('127.0.0.1', {unlisted}))");
        let listen = "socket.create_server(('127.0.0.1', 0)).close()".to_owned();
        let fast_open =
            format!("socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {unlisted}))");

        for role in ["closed", "listed", "free-but-closed"] {
            let mut client = bench.serve(role);
            for code in [&udp("refused"), &mptcp, &listen, &fast_open] {
                client.refused(code);
            }
            if role != "listed" || bench.keeps(role, PORTS) {
                client.refused(&connect(unlisted));
            }
            let code = connect(listed);
            if role == "listed" {
                client.value(&code)
            } else {
                client.refused(&code)
            };
        }
        listeners[1].set_nonblocking(true).unwrap();
        assert_eq!(listeners[1].accept().unwrap_err().kind(), ErrorKind::WouldBlock);

        let mut open = bench.serve("reader");
        for code in [&connect(unlisted), &udp("allowed"), &listen] {
            open.value(code);
        }
        // A kernel may lack either of these, but then it gives another error.
        for code in [mptcp, fast_open] {
            open.value(&format!(
                "try: {code}\nexcept PermissionError: raise\n\
                 except OSError as error: print(error, file=sys.stderr)\nTrue"
            ));
        }
        let mut first = [0; 7];
        datagrams.set_read_timeout(Some(PATIENCE)).unwrap();
        datagrams.recv(&mut first).unwrap();
        assert_eq!(&first, b"allowed");
    });
}

#[test]
fn unix_sockets_of_other_processes_are_out_of_reach() {
    everywhere(|bench| {
        let name = bench.project.path("abstract").display().to_string();
        let _listeners = (
            UnixListener::bind(bench.project.path("../outside/stream")).unwrap(),
            UnixListener::bind(bench.project.path("readable")).unwrap(),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
            UnixDatagram::bind(bench.project.path("../outside/datagram")).unwrap(),
        );
        let connect = |to: &str| format!("socket.socket(socket.AF_UNIX).connect('{to}')");
        let pair = "socket.socketpair(type=socket.SOCK_DGRAM)[0]";
        let (mut reader, mut free) = (bench.serve("reader"), bench.serve("free"));
        for code in [
            connect("../outside/stream"),
            connect("readable"),
            connect(&format!("\\0{name}")),
            format!("{pair}.sendto(b'x', '../outside/datagram')"),
        ] {
            reader.refused(&code);
            free.value(&code);
        }
        assert_eq!(reader.value("a, b = socket.socketpair()\na.send(b'x')\nb.recv(1)"), "b'x'");
    });
}
