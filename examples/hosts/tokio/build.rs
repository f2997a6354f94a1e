//! Links to the libwakeful in WAKEFUL_LIBRARY_DIR, or else to the system's.

fn main() {
    println!("cargo:rerun-if-env-changed=WAKEFUL_LIBRARY_DIR");
    if let Ok(directory) = std::env::var("WAKEFUL_LIBRARY_DIR") {
        println!("cargo:rustc-link-search={directory}");
        println!("cargo:rustc-link-arg=-Wl,-rpath,{directory}");
    }
    println!("cargo:rustc-link-lib=wakeful");
}
