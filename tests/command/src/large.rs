//! A topology of 40 components, of which `fraud_score` is the slowest.

use stormy::Topology;
use stormy::prelude::*;

use crate::components::{Orders, Stage};

pub fn topology(orders: impl Fn() -> Orders) -> Topology<'static, 'static> {
    topology! {
        spout web_orders = orders();
        spout app_orders = orders();
        spout till_orders = orders();
        spout partners = orders();
        bolt parse_web = Stage(0);
        bolt dedupe_web = Stage(0);
        bolt parse_app = Stage(0);
        bolt dedupe_app = Stage(0);
        bolt parse_till = Stage(0);
        bolt dedupe_till = Stage(0);
        bolt parse_feed = Stage(0);
        bolt map_skus = Stage(0);
        bolt validate[2] = Stage(300);
        bolt customer[4] = Stage(1500);
        bolt fraud_score[2] = Stage(6000);
        bolt approve = Stage(0);
        bolt catalogue = Stage(0);
        bolt stock = Stage(0);
        bolt reserve = Stage(0);
        bolt sample = Stage(0);
        bolt trace_log = Stage(0);
        bolt batch = Stage(0);
        bolt compress = Stage(700);
        bolt archive = Stage(0);
        bolt segment = Stage(0);
        bolt recommend[3] = Stage(4000);
        bolt campaigns = Stage(0);
        bolt review = Stage(0);
        bolt charge[4] = Stage(3000);
        bolt invoice = Stage(0);
        bolt ledger = Stage(0);
        bolt notify = Stage(0);
        bolt email = Stage(0);
        bolt sms = Stage(0);
        bolt route = Stage(0);
        bolt warehouse = Stage(0);
        bolt courier = Stage(0);
        bolt reorder = Stage(0);
        bolt trending = Stage(0);
        bolt homepage = Stage(0);

        web_orders -> shuffle -> parse_web -> shuffle -> dedupe_web;
        app_orders -> shuffle -> parse_app -> shuffle -> dedupe_app;
        till_orders -> shuffle -> parse_till -> shuffle -> dedupe_till;
        partners -> shuffle -> parse_feed -> shuffle -> map_skus;
        [dedupe_web, dedupe_app, dedupe_till, map_skus] -> shuffle -> validate;
        validate -> fields(country) -> customer -> shuffle -> fraud_score -> shuffle -> approve;
        validate -> shuffle -> catalogue -> shuffle -> stock -> shuffle -> reserve;
        validate -> shuffle -> sample -> global -> trace_log;
        validate -> shuffle -> batch -> shuffle -> compress -> shuffle -> archive;
        customer -> shuffle -> segment -> shuffle -> recommend -> shuffle -> campaigns;
        fraud_score -> global -> review;
        approve -> shuffle -> charge -> shuffle -> invoice -> global -> ledger;
        approve -> shuffle -> notify -> shuffle -> email;
        notify -> shuffle -> sms;
        reserve -> shuffle -> route -> shuffle -> warehouse;
        route -> shuffle -> courier;
        stock -> global -> reorder;
        catalogue -> fields(country) -> trending -> global -> homepage;
    }
}
