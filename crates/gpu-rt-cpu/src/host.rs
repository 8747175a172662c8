//! Finds the machine's processor name, identity and amount of memory.

use std::path::Path;
use std::sync::LazyLock;

/// Reads a file lossily, so that one mount whose name is not UTF-8 does not hide the others.
fn read(file: impl AsRef<Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned())
}

/// Returns the value on the first line of a `/proc` file that starts with `key`.
fn proc_value(file: impl AsRef<Path>, key: &str) -> Option<String> {
    let text = read(file)?;
    let line = text.lines().find(|line| line.starts_with(key))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}

pub(crate) fn name() -> String {
    proc_value("/proc/cpuinfo", "model name")
        .unwrap_or_else(|| format!("{} processor", std::env::consts::ARCH))
}

struct Memory {
    bytes: usize,
    owner: &'static str,
}

static MEMORY: LazyLock<Memory> = LazyLock::new(|| Memory::under(Path::new("/")));

/// Returns the machine's memory or the container's limit, whichever is less. If the system reports
/// neither, it returns `isize::MAX`.
pub(crate) fn total_memory() -> usize {
    MEMORY.bytes
}

/// Returns "machine" or "container", whichever sets [`total_memory`], for use in messages.
pub(crate) fn memory_owner() -> &'static str {
    MEMORY.owner
}

impl Memory {
    /// Reads the limits from the file system at `root`, which tests replace.
    fn under(root: &Path) -> Self {
        let machine = machine_memory(root).unwrap_or(isize::MAX as usize);
        let (bytes, owner) = match container_memory(root) {
            Some(limit) if limit < machine => (limit, "container"),
            _ => (machine, "machine"),
        };
        Self { bytes, owner }
    }
}

fn machine_memory(root: &Path) -> Option<usize> {
    proc_value(root.join("proc/meminfo"), "MemTotal")?
        .strip_suffix(" kB")?
        .parse::<usize>()
        .ok()?
        .checked_mul(1024)
}

/// Returns the lowest memory limit of this process's cgroup and its ancestors, in cgroups v1 or v2.
fn container_memory(root: &Path) -> Option<usize> {
    let groups = read(root.join("proc/self/cgroup"))?;
    let mounts = read(root.join("proc/self/mountinfo"))?;
    let limit_in = |mount| {
        let (top, group) = place_of_group(mount, &groups)?;
        let folders = group.ancestors().map(|group| root.join(&top).join(group));
        folders.filter_map(|folder| limit_of_group(&folder)).min()
    };
    mounts.lines().filter_map(limit_in).min()
}

/// Returns the mount point and the path below it of this process's memory cgroup, if this line of
/// `mountinfo` mounts it.
fn place_of_group<'a>(mount: &str, groups: &'a str) -> Option<(String, &'a Path)> {
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let (place, kind) = mount.split_once(" - ")?;
    let is_version_2 = match kind.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => true,
        ["cgroup", _, options] if has_memory(options) => false,
        _ => return None,
    };
    let group = groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let is_ours = if is_version_2 {
            controllers.is_empty()
        } else {
            has_memory(controllers)
        };
        is_ours.then_some(Path::new(group))
    })?;
    let unescape = |path: &str| path.replace(r"\040", " ").replace(r"\134", r"\");
    let mut paths = place.split(' ').skip(3).map(unescape);
    // A container often has only its own part of the tree mounted.
    let (mounted_group, top) = (paths.next()?, paths.next()?);
    let group = group.strip_prefix(mounted_group).ok()?;
    (!group.starts_with("..")).then(|| (top.trim_start_matches('/').to_owned(), group))
}

fn limit_of_group(folder: &Path) -> Option<usize> {
    let local = ["memory.max", "memory.limit_in_bytes"].map(|name| read(folder.join(name)));
    // In cgroups v1, this entry also covers ancestors that are not mounted.
    let statistics = read(folder.join("memory.stat")).unwrap_or_default();
    let inherited =
        (statistics.lines()).find_map(|line| line.strip_prefix("hierarchical_memory_limit "));
    let limits = local
        .iter()
        .flatten()
        .map(|text| text.trim())
        .chain(inherited);
    limits.filter_map(|limit| limit.parse().ok()).min()
}

/// Returns text that distinguishes this machine from others, as far as the system allows.
pub(crate) fn identity() -> String {
    let files = ["/etc/machine-id", "/proc/sys/kernel/hostname"];
    name()
        + &files
            .map(|file| std::fs::read_to_string(file).unwrap_or_default())
            .concat()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    const MACHINE: (usize, &str) = (1_024_000, "machine");
    const VERSION_2: &str = "30 20 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw";

    fn memory(groups: &str, mounts: &str, files: &[(&str, &str)]) -> (usize, &'static str) {
        let root = tempfile::tempdir().unwrap();
        let proc = [
            ("proc/meminfo", "MemTotal:    1000 kB"),
            ("proc/self/cgroup", groups),
            ("proc/self/mountinfo", mounts),
        ];
        for (name, text) in proc.iter().chain(files) {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{text}\n")).unwrap();
        }
        let Memory { bytes, owner } = Memory::under(root.path());
        (bytes, owner)
    }

    #[test]
    fn the_least_limit_on_the_way_up_counts() {
        for (limits, expected) in [
            (["max", "max", "5000"], (5000, "container")),
            (["max", "4000", "5000"], (4000, "container")),
            (["3000", "max", "5000"], (3000, "container")),
            (["max", "max", "2000000"], MACHINE),
            (["max", "max", "max"], MACHINE),
        ] {
            let files = [
                ("cg/memory.max", limits[0]),
                ("cg/a/memory.max", limits[1]),
                ("cg/a/b:c/memory.max", limits[2]),
                ("cg/a/sibling/memory.max", "1"),
                ("memory.max", "1"),
            ];
            assert_eq!(memory("0::/a/b:c", VERSION_2, &files), expected);
        }
    }

    #[test]
    fn version_1_is_read_where_only_the_containers_part_is_mounted() {
        let groups = "5:cpu:/other\n4:blkio,memory:/pod\\x2d1/box/job\n0::/";
        let mounts = [
            "31 20 0:27 / /cpu rw - cgroup cgroup rw,cpu",
            r"32 20 0:28 /pod\134x2d1/box /my\040memory rw - cgroup cgroup rw,blkio,memory",
            VERSION_2,
        ]
        .join("\n");
        let local = "my memory/job/memory.limit_in_bytes";
        let unlimited = (local, "9223372036854771712");
        let hidden = (
            "my memory/job/memory.stat",
            "rss 1\nhierarchical_memory_limit 6000",
        );
        let memory = |files: &[_]| memory(groups, &mounts, files);
        assert_eq!(memory(&[(local, "7000")]), (7000, "container"));
        assert_eq!(memory(&[unlimited, hidden]), (6000, "container"));
        assert_eq!(memory(&[unlimited]), MACHINE);
    }

    #[test]
    fn a_mount_that_does_not_hold_our_group_sets_no_limit() {
        let files = [("cg/memory.max", "5000")];
        assert_eq!(memory("0::/", VERSION_2, &files), (5000, "container"));
        assert_eq!(memory("0::/../outside", VERSION_2, &files), MACHINE);
        let of_another = VERSION_2.replace(" / ", " /box ");
        assert_eq!(memory("0::/box2", &of_another, &files), MACHINE);
        assert_eq!(memory("", "", &files), MACHINE);
    }
}
