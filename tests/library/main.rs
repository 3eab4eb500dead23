//! The library as a whole, through the names that users see.

mod released;
