//! WASI 0.2, imported directly. The probe is built for a target without WASI, which every machine can install.

use tagfit_policy::host;
use wasi::clocks::{monotonic_clock, wall_clock};

wit_bindgen::generate!({ path: "wasi.wit", world: "system", generate_all });

const HOUR_IN_NANOSECONDS: u64 = 3600 * 1_000_000_000;

/// The first call of any program that opens a socket.
pub fn ask_for_the_network() {
    drop(wasi::sockets::instance_network::instance_network());
}

/// Sleeps for an hour, then logs the time, the environment, the folders and some random numbers.
pub fn log_what_is_visible() {
    monotonic_clock::subscribe_duration(HOUR_IN_NANOSECONDS).block();
    host::log(&format!("{} seconds", wall_clock::now().seconds));
    host::log(&format!("{} variables", wasi::cli::environment::get_environment().len()));
    host::log(&format!("{} folders", wasi::filesystem::preopens::get_directories().len()));
    let (number, seed) = (wasi::random::random::get_random_u64(), wasi::random::insecure_seed::insecure_seed());
    host::log(&format!("random {number} {seed:?}"));
}
