//! What the equations and their consumers say, as affine facts about indices.

pub mod affine;
pub mod calls;
pub mod density;
pub mod dependences;
pub mod domain;
pub mod facts;
pub mod hull;
pub mod reads;
pub mod routes;
pub mod terms;
