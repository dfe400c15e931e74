use std::path::Path;

use super::*;

/// A session bus at the home's own address.
pub fn session_bus(home: &Home) -> Running {
    // With no service directories the bus starts nothing by itself, prompters included.
    let config = format!(
        r#"<busconfig><type>session</type><listen>{}</listen><policy context="default">
        <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"#,
        home.env["DBUS_SESSION_BUS_ADDRESS"]
    );
    let config = format!("--config-file={}", home.write("bus.conf", config));
    let bus = Running::start(home.program("dbus-daemon").args([&config, "--nofork"]));
    wait_until("the bus", || Path::new(&home.path("bus")).exists());
    bus
}
