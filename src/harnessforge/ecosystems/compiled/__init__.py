"""What Go and Rust share: tests are compiled into programs, in an environment that a shell script builds."""
