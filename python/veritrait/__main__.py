from veritrait.cli import as_process

as_process()
