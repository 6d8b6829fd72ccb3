"""The `ringtrue` command. Each subcommand imports what is heavy only once it runs."""
