"""Deploys a cloud assembly as `cdk deploy` would, and prints the stack's outputs. Arguments: endpoint, folder."""

import json
import shutil
import sys
import time
from pathlib import Path

import boto3

endpoint, folder = sys.argv[1], Path(sys.argv[2])
s3, stacks, sts, ssm = (boto3.client(name, endpoint_url=endpoint) for name in ("s3", "cloudformation", "sts", "ssm"))
bucket = f"cdk-hnb659fds-assets-{sts.get_caller_identity()['Account']}-{s3.meta.region_name}"
s3.create_bucket(Bucket=bucket)
ssm.put_parameter(Name="/cdk-bootstrap/hnb659fds/version", Value="30", Type="String")
for name, asset in json.loads((folder / "Alluvium.assets.json").read_text())["files"].items():
    if asset["source"]["packaging"] == "zip":
        archive = shutil.make_archive(str(folder / name), "zip", folder / asset["source"]["path"])
        s3.put_object(Bucket=bucket, Key=f"{name}.zip", Body=Path(archive).read_bytes())

s3.put_object(Bucket=bucket, Key="template.json", Body=(folder / "Alluvium.template.json").read_bytes())
stacks.create_stack(StackName="Alluvium", TemplateURL=f"{endpoint}/{bucket}/template.json", Capabilities=["CAPABILITY_IAM"])
while (stack := stacks.describe_stacks(StackName="Alluvium")["Stacks"][0])["StackStatus"].endswith("IN_PROGRESS"):
    time.sleep(0.5)
if stack["StackStatus"] != "CREATE_COMPLETE":
    events = stacks.describe_stack_events(StackName="Alluvium")["StackEvents"]
    sys.exit(str([(each["LogicalResourceId"], each.get("ResourceStatusReason")) for each in events if "FAILED" in each["ResourceStatus"]]))
print(json.dumps({each["OutputKey"]: each["OutputValue"] for each in stack["Outputs"]}))
