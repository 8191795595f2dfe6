//! Clearing, expiry and timers.

use std::time::Duration;

use stormy::prelude::*;
use stormy::testing::{MemoryStore, Rig, START, Simulation};

use crate::recovery::Tap;
use crate::support::*;

/// Counts each word, and forgets it after 80 ms.
#[bolt(input(word: str), output(count: u64), key(word))]
struct Recent;

impl KeyedBolt for Recent {
    type State = u64;

    fn expiry(&self) -> Option<Duration> {
        Some(ms(80))
    }

    fn execute(&mut self, _: Input<Self>, count: &mut u64, out: &mut Output<Self>) -> Result<()> {
        *count += 1;
        out.emit(*count);
        Ok(())
    }
}

#[test]
fn state_lasts_for_its_expiry_after_each_use_and_an_eighth_more_at_most() {
    let mut rig = Rig::bolt(Recent);
    for pause in [3, 80, 80, 1, 91, 80, 100_000, 5] {
        rig.advance(ms(pause)).unwrap();
        rig.feed(RecentInput { word: "rain" }).unwrap();
    }
    assert_eq!(rig.emitted(), [1, 2, 3, 4, 1, 2, 1, 2]);
}

/// Feeds words to a bolt with checkpoints, through restarts.
macro_rules! tapped {
    ($simulation:ident, $send:ident, $seen:ident, $bolt:expr) => {
        let (sender, $seen) = (std::cell::RefCell::new(None), Collected::new());
        let mut $simulation = Simulation::new(0, || {
            let (new, receiver) = std::sync::mpsc::channel();
            sender.replace(Some(new));
            Ok(topology! {
                spout words = Tap(receiver);
                bolt subject[2] = $bolt;
                bolt keep = $seen.sink();
                words -> fields(word) -> subject -> global -> keep;
            })
        })
        .with_checkpoints(MemoryStore::new());
        let $send = |simulation: &mut Simulation, word: &str| {
            simulation.settle().unwrap();
            sender
                .borrow()
                .as_ref()
                .unwrap()
                .send(word.to_owned())
                .unwrap();
            simulation.advance(ms(30)).unwrap();
        };
    };
}

#[test]
fn a_restart_neither_renews_nor_shortens_the_life_of_a_key() {
    tapped!(simulation, send, counts, Recent);
    send(&mut simulation, "rain");
    send(&mut simulation, "wind");
    simulation.crash();
    simulation.advance(ms(42)).unwrap();
    assert_eq!(simulation.stop().unwrap().checkpoint.unwrap().keys, 1);
    send(&mut simulation, "wind");
    send(&mut simulation, "rain");
    assert_eq!(counts.take(), [1, 1, 2, 1]);
}

/// Reports a word that has not come again for a second, and how often it came.
#[bolt(input(word: str), output(word: str, count: u64), key(word))]
struct Silence;

impl KeyedBolt for Silence {
    type State = (u64, Option<Timer>);

    fn execute(
        &mut self,
        input: Input<Self>,
        (count, timer): &mut Self::State,
        _: &mut Output<Self>,
    ) -> Result<()> {
        *count += 1;
        timer.inspect(|&timer| input.cancel_timer(timer));
        *timer = Some(input.set_timer_after(ms(1000)));
        Ok(())
    }

    fn timer(
        &mut self,
        alarm: Alarm<Self>,
        (count, timer): &mut Self::State,
        out: &mut Output<Self>,
    ) -> Result<()> {
        assert_eq!(*timer, Some(alarm.timer));
        out.emit((alarm.key.word, *count));
        alarm.clear_state();
        Ok(())
    }
}

#[test]
fn a_timer_fires_on_time_unless_it_was_cancelled() {
    let mut rig = Rig::bolt(Silence);
    for word in ["rain", "wind", "rain"] {
        rig.feed(SilenceInput { word }).unwrap();
        rig.advance(ms(400)).unwrap();
    }
    rig.advance(ms(199)).unwrap();
    assert_eq!(rig.emitted(), []);
    rig.advance(ms(1)).unwrap();
    assert_eq!(rig.emitted(), [("wind".into(), 1)]);
    rig.feed(SilenceInput { word: "wind" }).unwrap();
    rig.finish().unwrap();
    assert_eq!(rig.emitted(), [("rain".into(), 2), ("wind".into(), 1)]);
}

#[test]
fn timers_survive_a_crash_and_a_stop_and_leave_no_keys() {
    tapped!(simulation, send, silent, Silence);
    send(&mut simulation, "rain");
    simulation.crash();
    send(&mut simulation, "wind");
    simulation.stop().unwrap();
    assert_eq!(silent.take(), []);
    simulation.advance(ms(1000)).unwrap();
    assert_eq!(silent.take(), [("rain".into(), 1), ("wind".into(), 1)]);
    assert_eq!(simulation.stop().unwrap().checkpoint.unwrap().keys, 0);
}

/// Sets an event timer for each tuple, and a further one each time that one fires.
#[bolt(input(word: str, time: i64), output(time: i64), key(word))]
struct Echo;

impl KeyedBolt for Echo {
    type State = ();

    fn execute(&mut self, input: Input<Self>, (): &mut (), _: &mut Output<Self>) -> Result<()> {
        match input.time {
            0 => input.clear_state(),
            time => input.set_timer(Timer::Event(time)),
        }
        Ok(())
    }

    fn timer(&mut self, alarm: Alarm<Self>, (): &mut (), out: &mut Output<Self>) -> Result<()> {
        let Timer::Event(time) = alarm.timer else {
            unreachable!()
        };
        out.emit(time);
        alarm.set_timer(Timer::Event(time + 100));
        Ok(())
    }
}

#[test]
fn event_timers_fire_in_order_once_each_and_the_end_fires_those_left() {
    let mut rig = Rig::bolt(Echo);
    for (word, time) in [
        ("a", 30),
        ("b", 20),
        ("a", 10),
        ("a", 10),
        ("c", 15),
        ("c", 0),
        ("a", START),
    ] {
        rig.feed(EchoInput { word, time }).unwrap();
    }
    rig.watermark(110).unwrap();
    assert_eq!(rig.emitted(), [10, 20, 30, 110]);
    rig.finish().unwrap();
    assert_eq!(rig.emitted(), [120, 130, 210, START]);
}

#[test]
fn an_event_timer_needs_a_source_of_event_time() {
    let topology = topology! {
        spout rows = Iter::rows([EchoInput { word: "a", time: 1 }]);
        bolt echo = Echo;
        rows -> fields(word) -> echo;
    };
    assert_refused(topology.run(), &["bolt `echo`", "event_time(..)"]);
}

/// Every 100 ms, halves each count and drops those that reach zero.
#[bolt(input(word: str), output(count: u64), key(word))]
struct Decay;

impl KeyedBolt for Decay {
    type State = u64;

    fn execute(&mut self, _: Input<Self>, count: &mut u64, out: &mut Output<Self>) -> Result<()> {
        *count += 4;
        out.emit(*count);
        Ok(())
    }

    fn tick_interval(&self) -> Option<Duration> {
        Some(ms(100))
    }

    fn tick(&mut self, states: &mut States<Self>, _: &mut Output<Self>) -> Result<()> {
        states.retain(|_, count| {
            *count /= 2;
            *count > 0
        });
        Ok(())
    }
}

#[test]
fn what_a_tick_does_to_states_is_in_the_next_checkpoint() {
    tapped!(simulation, send, counts, Decay);
    send(&mut simulation, "rain");
    simulation.advance(ms(100)).unwrap();
    simulation.crash();
    send(&mut simulation, "rain");
    assert_eq!(counts.take(), [4, 6]);
    simulation.advance(ms(300)).unwrap();
    assert_eq!(simulation.stop().unwrap().checkpoint.unwrap().keys, 0);
}
