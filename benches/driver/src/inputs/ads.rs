//! A line of JSON that gives each ad's campaign, and then ad events in the Yahoo benchmark's form.

use fastrand::Rng;
use workloads::ads::{NO_TIME, SAMPLES};

const CAMPAIGNS: usize = 100;
const ADS: usize = 10 * CAMPAIGNS;

pub fn text() -> String {
    let mut random = Rng::with_seed(1);
    let ads: Vec<_> = (0..ADS).map(|_| uuid(&mut random)).collect();
    let campaigns =
        (ads.iter().enumerate()).map(|(at, ad)| format!(r#""{ad}":{}"#, at % CAMPAIGNS));
    let mut text = format!("{{{}}}\n", Vec::from_iter(campaigns).join(","));
    for _ in 0..SAMPLES {
        text += &format!(
            r#"{{"user_id":"{}","page_id":"{}","ad_id":"{}","ad_type":"{}","event_type":"{}","event_time":{NO_TIME},"ip_address":"1.2.3.4"}}"#,
            uuid(&mut random),
            uuid(&mut random),
            ads[random.usize(..ADS)],
            ["banner", "modal", "sponsored-search", "mail", "mobile"][random.usize(..5)],
            ["view", "click", "purchase"][random.usize(..3)],
        );
        text.push('\n');
    }
    text
}

fn uuid(random: &mut Rng) -> String {
    [8, 4, 4, 4, 12]
        .map(|digits| String::from_iter((0..digits).map(|_| random.digit(16))))
        .join("-")
}
