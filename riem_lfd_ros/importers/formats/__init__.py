"""Files and bags as tables of named columns. `column_mapping` says what each means."""
