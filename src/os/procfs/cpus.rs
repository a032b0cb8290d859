//! The CPUs that the process may run on, how idle they are, and its cgroup's quota.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::process::getpid;
use rustix::thread::{CpuSet, sched_getaffinity};

use crate::os::readings::CpuCounters;

pub(crate) fn cpu_counters() -> CpuCounters {
    static CGROUPS: LazyLock<Vec<PathBuf>> =
        LazyLock::new(|| cgroup_folders(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo")));
    // That of the main thread, since a pool's builder may have been pinned to fewer.
    let allowed = sched_getaffinity(Some(getpid())).ok();
    let cpus = match allowed {
        Some(allowed) => allowed.count() as usize,
        None => std::thread::available_parallelism().map_or(1, usize::from),
    };
    let mut counters = CpuCounters { cpus, cores: cpus as f64, ..CpuCounters::default() };
    add_ticks(&mut counters, &read("/proc/stat"), |cpu| {
        allowed.is_none_or(|allowed| cpu < CpuSet::MAX_CPU && allowed.is_set(cpu))
    });
    add_quota(&mut counters, &CGROUPS);
    counters
}

/// Empty if there is no such file.
fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// A row is `cpuN user nice system idle iowait irq softirq steal`, and then parts of those.
fn add_ticks(counters: &mut CpuCounters, stat: &str, is_allowed: impl Fn(usize) -> bool) {
    for (cpu, ticks) in stat.lines().filter_map(|row| row.strip_prefix("cpu")?.split_once(' ')) {
        if cpu.parse().is_ok_and(&is_allowed) {
            let ticks = || ticks.split(' ').filter_map(|field| field.parse::<u64>().ok());
            counters.ticks += ticks().take(8).sum::<u64>();
            counters.idle_ticks += ticks().skip(3).take(2).sum::<u64>();
        }
    }
}

/// Takes the tightest quota, and the throttling of the cgroup that has it.
fn add_quota(counters: &mut CpuCounters, cgroups: &[PathBuf]) {
    let quotas = cgroups.iter().filter_map(|folder| Some((quota(folder)?, folder)));
    let Some((quota, folder)) = quotas.min_by(|a, b| a.0.total_cmp(&b.0)) else { return };
    let stat = read(folder.join("cpu.stat"));
    let field = |name| stat.lines().find_map(|row| row.strip_prefix(name)?.parse().ok());
    counters.cores = counters.cores.min(quota);
    counters.periods = field("nr_periods ").unwrap_or(0);
    counters.throttled_periods = field("nr_throttled ").unwrap_or(0);
}

/// In cores. Version 2 has both numbers in one file, and version 1 has a file for each.
fn quota(folder: &Path) -> Option<f64> {
    let files = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"];
    let text = files.map(|file| read(folder.join(file))).concat();
    let mut numbers = text.split_ascii_whitespace().map(|number| number.parse::<u64>().ok());
    Some(numbers.next()?? as f64 / numbers.next()?? as f64)
}

/// The folder of the process's cgroup for the CPU, and those of its ancestors that are mounted.
fn cgroup_folders(cgroups: &str, mounts: &str) -> Vec<PathBuf> {
    let has_cpu = |list: &str| list.split(',').any(|controller| controller == "cpu");
    let rows = || cgroups.lines().filter_map(|row| row.split_once(':')?.1.split_once(':'));
    let version_1 = rows().find(|(controllers, _)| has_cpu(controllers));
    let own = version_1.or_else(|| rows().find(|(controllers, _)| controllers.is_empty()));
    let folders = mounts.lines().find_map(|row| {
        let (mount, system) = row.split_once(" - ")?;
        let (mut mount, mut system) = (mount.split(' '), system.split(' '));
        let (root, folder) = (mount.nth(3)?, Path::new(mount.next()?));
        let is_match = match (system.next()?, version_1) {
            ("cgroup", Some(_)) => has_cpu(system.nth(1)?),
            (kind, version_1) => kind == "cgroup2" && version_1.is_none(),
        };
        let below = Path::new(own?.1).strip_prefix(root).ok().filter(|_| is_match)?;
        Some(below.ancestors().map(|path| folder.join(path)).collect())
    });
    folders.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MOUNTS: &str = "\
        30 25 0:26 / /sys/fs/cgroup/unified rw,nosuid shared:5 - cgroup2 cgroup2 rw\n\
        31 25 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n\
        32 25 0:28 /docker/1f /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n";

    #[test]
    fn it_finds_the_cgroup_under_either_version() {
        let folders = |cgroups| cgroup_folders(cgroups, MOUNTS);
        let version_2 = ["/a/b", "/a", ""].map(|path| format!("/sys/fs/cgroup/unified{path}"));
        assert_eq!(folders("0::/a/b\n"), version_2.map(PathBuf::from));
        assert_eq!(
            folders("3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n0::/a\n"),
            [PathBuf::from("/sys/fs/cgroup/cpu,cpuacct")]
        );
        assert_eq!(folders(""), [] as [PathBuf; 0]);
    }

    #[test]
    fn the_tightest_quota_counts_wherever_it_is_set() {
        let root = tempfile::tempdir().unwrap();
        let cgroup = |name: &str, files: &[(&str, &str)]| {
            let folder = root.path().join(name);
            fs::create_dir(&folder).unwrap();
            files.iter().for_each(|(file, text)| fs::write(folder.join(file), text).unwrap());
            folder
        };
        let period = ("cpu.cfs_period_us", "100000\n");
        let stat = ("cpu.stat", "usage_usec 7\nnr_periods 40\nnr_throttled 30\n");
        let cgroups = [
            cgroup("none", &[("cpu.max", "max 100000\n")]),
            cgroup("none-v1", &[("cpu.cfs_quota_us", "-1\n"), period]),
            cgroup("loose-v1", &[("cpu.cfs_quota_us", "250000\n"), period]),
            cgroup("tight", &[("cpu.max", "50000 100000\n"), stat]),
        ];
        for (count, expected) in [(2, (8.0, 0, 0)), (3, (2.5, 0, 0)), (4, (0.5, 40, 30))] {
            let mut cpus = CpuCounters { cores: 8.0, ..CpuCounters::default() };
            add_quota(&mut cpus, &cgroups[..count]);
            assert_eq!((cpus.cores, cpus.periods, cpus.throttled_periods), expected);
        }
    }

    #[test]
    fn only_the_allowed_cpus_count() {
        let stat =
            "cpu  9 9 9 9 9 9 9 9 9 9\ncpu0 5 0 0 5 0 0 0 0 0 0\ncpu1 60 1 9 20 5 0 2 3 50 0\n";
        let mut cpus = CpuCounters::default();
        add_ticks(&mut cpus, stat, |cpu| cpu == 1);
        assert_eq!((cpus.ticks, cpus.idle_ticks), (100, 25));
    }
}
