MATCH (account:Account) WHERE account.accountNumber IN $accounts
RETURN account.accountNumber AS account, account.bank AS bank
