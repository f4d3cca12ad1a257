package moto

func (f *front) otherMends() map[string]mend {
	return map[string]mend{
		// moto's own fails, and loses the alias.
		"kms:UpdateAlias": func(c *call) reply {
			if out := c.instead("DescribeKey", object{"KeyId": c.Input["TargetKeyId"]}); !out.ok() {
				return out
			}
			if out := c.instead("DeleteAlias", object{"AliasName": c.Input["AliasName"]}); !out.ok() {
				return out
			}
			return c.instead("CreateAlias", c.Input)
		},
	}
}
