//! Starting an agent as a step of a Slurm job.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::time::Duration;

use superstep_hostfiles::{Host, HostList};
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::bootstrap::script;
use crate::program;

/// Set for an agent that is the task of a step.
pub(crate) const IN_STEP: &str = "SUPERSTEP_IN_SLURM_STEP";

/// `sbatch` and `salloc` leave these for `srun`, which would size the step for one of the job's tasks.
#[rustfmt::skip]
const PER_TASK: [&str; 22] = [
    "SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_CPUS_PER_GPU",
    "SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_SOCKET",
    "SLURM_GRES", "SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURM_MEM_BIND",
    "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES", "SLURM_NTASKS_PER_CORE",
    "SLURM_NTASKS_PER_SOCKET", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU", "SLURM_MEM_PER_NODE",
    "SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_DISTRIBUTION",
];

/// These would have `srun` label or redirect the agent's frames.
const STREAMS: [&str; 4] =
    ["SLURM_LABELIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE"];

/// Programs read these to size themselves, so the ranks get them though `srun` does not.
pub(crate) const FOR_RANKS: &[&str] = &[
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_PER_GPU",
    "SLURM_GPUS",
    "SLURM_GPUS_PER_*",
    "SLURM_MEM_PER_*",
];

pub(crate) fn is_in_job() -> bool {
    std::env::var_os("SLURM_JOB_ID").is_some_and(|id| !id.is_empty())
}

pub(crate) fn has_srun() -> bool {
    program::on_path(OsStr::new("srun")).is_some()
}

/// What to say in a heterogeneous job, whose plain variables describe its first part alone.
pub(crate) fn heterogeneous_warning() -> Option<String> {
    let parts: usize = std::env::var("SLURM_HET_SIZE").ok()?.parse().ok()?;
    (parts > 1).then(|| {
        format!(
            "this Slurm job is heterogeneous, and only the first of its {parts} parts gets ranks"
        )
    })
}

/// One task with all that the job has on that node, for the ranks to share.
pub(super) async fn srun(host: &Host, patience: Duration) -> Command {
    let mut command = Command::new("srun");
    command.args(["--unbuffered", "--overlap", "--whole", "--nodes=1", "--ntasks=1", "--mem=0"]);
    command.args(["--ntasks-per-node=1", "--cpu-bind=none", "--mpi=none", "--job-name=bsprun"]);
    command.args(["--quiet", "--export=ALL", "--chdir=/", "--nodelist", &host.name]);
    static RESOURCES: OnceCell<HashMap<String, String>> = OnceCell::const_new();
    let ask = async || resources_by_node(&job_details(patience).await.unwrap_or_default());
    if let Some(resources) = RESOURCES.get_or_init(ask).await.get(&host.name) {
        command.arg(format!("--gres={resources}"));
    }
    for variable in PER_TASK.into_iter().chain(STREAMS) {
        command.env_remove(variable);
    }
    command.env(IN_STEP, "1").args(["sh", "-c", &script()]);
    command
}

/// What `scontrol` says of a job whose GPUs are not counted by node. A step would inherit that count:
/// it would get one task's GPUs, or fail for lack of the whole job's.
async fn job_details(patience: Duration) -> Option<String> {
    let counts = ["SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET"];
    // Current releases list `--gpus-per-task` only here, as `gres/gpu=1`.
    let per_task = std::env::var("SLURM_TRES_PER_TASK").is_ok_and(|list| list.contains("gres"));
    if !per_task && counts.into_iter().find_map(std::env::var_os).is_none() {
        return None;
    }
    let mut command = Command::new("scontrol");
    command.args(["--details", "show", "job"]).arg(std::env::var_os("SLURM_JOB_ID")?);
    let output = tokio::time::timeout(patience, command.kill_on_drop(true).output()).await;
    Some(String::from_utf8_lossy(&output.ok()?.ok()?.stdout).into_owned())
}

/// Reads lines such as `Nodes=ash[1-2] CPU_IDs=0-3 Mem=400 GRES=gpu:2(IDX:0-1)`, and gives each node
/// the value of `--gres` that asks for the same.
fn resources_by_node(details: &str) -> HashMap<String, String> {
    let mut by_node = HashMap::new();
    for line in details.lines() {
        let field = |name| line.split_whitespace().find_map(|word| word.strip_prefix(name));
        let Some((nodes, resources)) = field("Nodes=").zip(field("GRES=")) else { continue };
        let Ok(nodes) = HostList::from_names(nodes) else { continue };
        let counts: String = resources.split(['(', ')']).step_by(2).collect();
        let counts = if counts.is_empty() { "none" } else { &counts };
        by_node.extend(nodes.hosts().iter().map(|node| (node.name.clone(), counts.to_owned())));
    }
    by_node
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_node_has_its_own_resources() {
        let by_node = super::resources_by_node(
            "NumNodes=4 JOB_GRES=gpu:7
               Nodes=ash[1,3] CPU_IDs=0-3 Mem=400 GRES=gpu:a100:3(IDX:0-1,3),nic:1(IDX:0)
               Nodes=elm CPU_IDs=0 Mem=100 GRES=gpu:1(IDX:0)
               Nodes=oak CPU_IDs=0 Mem=100 GRES=",
        );
        let found = ["ash1", "ash3", "elm", "oak"].map(|node| &by_node[node]);
        assert_eq!(found, ["gpu:a100:3,nic:1", "gpu:a100:3,nic:1", "gpu:1", "none"]);
    }
}
