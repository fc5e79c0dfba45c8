//! Enough of WASI 0.2 for language runtimes to start and print. It gives the same answers every time: an empty
//! environment, no folders, a virtual clock and seeded random numbers. Every other function traps.
//!
//! wasmtime-wasi would bring tokio and its threads into the launcher's process.

use wasmtime::component::{ComponentType, LinkerInstance, Lower, Resource};

use super::call::{Call, Context, charge};
use crate::model::code::ErrorCode;

/// No resource has any state, so one type and one number serve for all.
type Handle = Resource<()>;
type StreamResult<T> = wasmtime::Result<(Result<T, StreamError>,)>;

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    #[expect(dead_code, reason = "the type must have the case, though nothing fails")]
    Failed(Handle),
    #[component(name = "closed")]
    Closed,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

pub(super) fn define(interface: &str, wasi: &mut LinkerInstance<Call>) -> wasmtime::Result<()> {
    match interface {
        "wasi:cli/environment" => {
            constant(wasi, "get-environment", Vec::<(String, String)>::new)?;
            constant(wasi, "get-arguments", Vec::<String>::new)?;
            constant(wasi, "initial-cwd", || None::<String>)
        }
        "wasi:cli/exit" => wasi.func_wrap("exit", |context, (_,): (Result<(), ()>,)| -> wasmtime::Result<()> {
            Err(wasmtime::Error::new(context.data().fault(ErrorCode::Crashed, "exited without an answer")))
        }),
        "wasi:cli/stdin" | "wasi:cli/stdout" | "wasi:cli/stderr" => constant(wasi, &getter_name(interface), handle),
        "wasi:cli/terminal-stdin" | "wasi:cli/terminal-stdout" | "wasi:cli/terminal-stderr" => {
            constant(wasi, &getter_name(interface), || None::<Handle>)
        }
        "wasi:filesystem/preopens" => constant(wasi, "get-directories", Vec::<(Handle, String)>::new),
        "wasi:io/streams" => streams(wasi),
        "wasi:io/poll" => {
            wasi.func_wrap("[method]pollable.block", |mut context, (_,): (Handle,)| charge(&mut context, 0))?;
            wasi.func_wrap("[method]pollable.ready", |mut context, (_,): (Handle,)| {
                charge(&mut context, 0).map(|()| (true,))
            })?;
            wasi.func_wrap("poll", |mut context, (all,): (Vec<Handle>,)| {
                charge(&mut context, 200 * all.len() as u64)?;
                Ok(((0..all.len() as u32).collect::<Vec<_>>(),))
            })
        }
        "wasi:clocks/monotonic-clock" => {
            wasi.func_wrap("now", |mut context, ()| Ok((advance_clock(&mut context, 1000)?,)))?;
            constant(wasi, "resolution", || 1000u64)?;
            // A sleep is over as soon as it is asked for.
            wasi.func_wrap("subscribe-duration", |mut context, (wait,)| {
                advance_clock(&mut context, wait).map(|_| (handle(),))
            })?;
            wasi.func_wrap("subscribe-instant", |mut context, (until,): (u64,)| {
                let wait = until.saturating_sub(context.data().clock);
                advance_clock(&mut context, wait).map(|_| (handle(),))
            })
        }
        "wasi:clocks/wall-clock" => {
            wasi.func_wrap("now", |mut context, ()| {
                let now = advance_clock(&mut context, 1000)?;
                Ok((Datetime { seconds: now / 1_000_000_000, nanoseconds: (now % 1_000_000_000) as u32 },))
            })?;
            constant(wasi, "resolution", || Datetime { seconds: 0, nanoseconds: 1000 })
        }
        "wasi:random/random" => random(wasi, "get-random"),
        "wasi:random/insecure" => random(wasi, "get-insecure-random"),
        "wasi:random/insecure-seed" => constant(wasi, "insecure-seed", || (0u64, 0u64)),
        _ => Ok(()),
    }
}

fn handle() -> Handle {
    Resource::new_own(0)
}

fn getter_name(interface: &str) -> String {
    interface.replace("wasi:cli/", "get-")
}

fn constant<T: Lower + 'static>(wasi: &mut LinkerInstance<Call>, name: &str, value: fn() -> T) -> wasmtime::Result<()> {
    wasi.func_wrap(name, move |mut context, ()| charge(&mut context, 0).map(|()| (value(),)))
}

/// Moves the clock on, and reads it.
fn advance_clock(context: &mut Context, nanoseconds: u64) -> wasmtime::Result<u64> {
    charge(context, 0)?;
    let clock = &mut context.data_mut().clock;
    *clock = clock.saturating_add(nanoseconds);
    Ok(*clock)
}

pub(in crate::policy) fn print(context: &mut Context, bytes: &[u8]) -> wasmtime::Result<()> {
    let lines = bytes.iter().filter(|&&byte| byte == b'\n').count();
    charge(context, 2000 * (lines as u64 + 1) + 20 * bytes.len() as u64)?;
    context.data_mut().print(bytes);
    Ok(())
}

fn streams(wasi: &mut LinkerInstance<Call>) -> wasmtime::Result<()> {
    for name in ["write", "blocking-write-and-flush"] {
        wasi.func_wrap(
            &format!("[method]output-stream.{name}"),
            |mut context, (_, bytes): (Handle, Vec<u8>)| -> StreamResult<()> {
                print(&mut context, &bytes).map(|()| (Ok(()),))
            },
        )?;
    }
    for name in ["flush", "blocking-flush"] {
        wasi.func_wrap(&format!("[method]output-stream.{name}"), |mut context, (_,): (Handle,)| -> StreamResult<()> {
            charge(&mut context, 0).map(|()| (Ok(()),))
        })?;
    }
    wasi.func_wrap("[method]output-stream.check-write", |mut context, (_,): (Handle,)| -> StreamResult<u64> {
        charge(&mut context, 0).map(|()| (Ok(64 << 10),))
    })?;
    for name in ["read", "blocking-read"] {
        wasi.func_wrap(
            &format!("[method]input-stream.{name}"),
            |mut context, (_, _): (Handle, u64)| -> StreamResult<Vec<u8>> {
                charge(&mut context, 0).map(|()| (Err(StreamError::Closed),))
            },
        )?;
    }
    for name in ["input", "output"] {
        wasi.func_wrap(&format!("[method]{name}-stream.subscribe"), |mut context, (_,): (Handle,)| {
            charge(&mut context, 0).map(|()| (handle(),))
        })?;
    }
    Ok(())
}

fn random(wasi: &mut LinkerInstance<Call>, stem: &str) -> wasmtime::Result<()> {
    wasi.func_wrap(&format!("{stem}-u64"), |mut context, ()| {
        charge(&mut context, 0).map(|()| (context.data_mut().random.u64(..),))
    })?;
    wasi.func_wrap(&format!("{stem}-bytes"), |mut context, (length,): (u64,)| {
        charge(&mut context, length.saturating_mul(4))?;
        if length > context.data().meter.budget.message as u64 {
            return Err(wasmtime::Error::new(super::meter::OutOfMemory));
        }
        let mut bytes = vec![0; length as usize];
        context.data_mut().random.fill(&mut bytes);
        Ok((bytes,))
    })
}
