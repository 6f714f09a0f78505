//! What a role's calls can reach, whatever their code tries.

#![cfg(target_os = "linux")]

mod budgets;
mod files;
mod hide;
mod hosts;
mod installations;
mod metadata;
mod network;
mod processes;
mod programs;
mod settings;
mod subjects;
