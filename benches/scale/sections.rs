//! Runs the sections named on the command line, or all of them.

use std::process::ExitCode;

/// Each section prints its figures and says whether it met its target.
pub fn run(sections: &[(&str, &dyn Fn() -> bool)]) -> ExitCode {
    let wanted = Vec::from_iter(std::env::args().skip(1).filter(|arg| !arg.starts_with('-')));
    let names = Vec::from_iter(sections.iter().map(|(name, _)| *name));
    for name in &wanted {
        assert!(names.contains(&name.as_str()), "no section {name:?}; there are {names:?}");
    }
    let mut exit = ExitCode::SUCCESS;
    for (name, section) in sections {
        if (wanted.is_empty() || wanted.iter().any(|wanted| wanted == name)) && !section() {
            println!("\nMISSED: the target of {name}");
            exit = ExitCode::FAILURE;
        }
    }
    exit
}
