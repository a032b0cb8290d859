//! What 0.1.0 promised still holds. The `.txt` files are the output of `scene.rs` on that release.

#![cfg(all(feature = "config", feature = "prometheus"))]

#[path = "../support/own_process.rs"]
mod own_process;
mod paths;
mod scene;

#[track_caller]
fn assert_all_kept(released: &str, today: &[String]) {
    let lost = Vec::from_iter(released.lines().filter(|line| !today.iter().any(|it| it == line)));
    assert!(!released.is_empty() && lost.is_empty(), "lost: {lost:#?}");
}

#[test]
fn its_settings_files_mean_the_same() {
    assert_all_kept(include_str!("settings.txt"), &scene::settings());
}

#[test]
fn its_metrics_keep_their_names_types_labels_and_buckets() {
    own_process::own_process(|| assert_all_kept(include_str!("series.txt"), &scene::series()));
}
