"""The files of a study directory. `repository.Study` reads them, and `transaction.run_transaction` changes them."""
